//! A safe wrapper over the part of libclang that is needed. Handles are freed in `Drop`, and null is `None`.

mod cursor;
pub mod library;
mod location;

use std::ffi::{CStr, CString};
use std::marker::PhantomData;
use std::path::Path;
use std::ptr::null_mut;

use clang_sys::*;

pub use self::cursor::{Cursor, Type, Value};
pub use self::location::{File, Location, Place};

fn string(owned: CXString) -> String {
    // SAFETY: the string came from libclang, and is read before it is freed.
    unsafe {
        let text = clang_getCString(owned);
        let copy = if text.is_null() { String::new() } else { CStr::from_ptr(text).to_string_lossy().into_owned() };
        clang_disposeString(owned);
        copy
    }
}

fn c_string(text: impl Into<Vec<u8>>) -> CString {
    CString::new(text).unwrap_or_default()
}

pub struct Diagnostic<'tu> {
    pub location: Location<'tu>,
    pub message: String,
    /// It arose in an instantiation, and says nothing against the template as written.
    pub in_instance: bool,
}

pub struct Index(CXIndex);

impl Index {
    /// `library::load` must have succeeded on this thread.
    pub fn new() -> Index {
        // SAFETY: takes no pointer. The 1 leaves the precompiled header's declarations out of traversals.
        Index(unsafe { clang_createIndex(1, 0) })
    }

    /// `files` are names with their texts, the main file first.
    pub fn parse(&self, arguments: &[String], files: &[(&str, &str)], to_save: bool) -> Option<TranslationUnit<'_>> {
        let arguments: Vec<CString> = arguments.iter().map(|argument| c_string(argument.as_str())).collect();
        let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
        let names: Vec<CString> = files.iter().map(|(name, _)| c_string(*name)).collect();
        let unsaved = |(name, (_, text)): (&CString, &(&str, &str))| CXUnsavedFile {
            Filename: name.as_ptr(),
            Contents: text.as_ptr().cast(),
            Length: text.len() as _,
        };
        let mut unsaved: Vec<_> = names.iter().zip(files).map(unsaved).collect();
        let saving = if to_save { CXTranslationUnit_Incomplete | CXTranslationUnit_ForSerialization } else { 0 };
        let mut unit = null_mut();
        // SAFETY: every pointer outlives the call, which copies what it keeps.
        let status = unsafe {
            clang_parseTranslationUnit2(
                self.0,
                names.first()?.as_ptr(),
                pointers.as_ptr(),
                pointers.len() as _,
                unsaved.as_mut_ptr(),
                unsaved.len() as _,
                CXTranslationUnit_DetailedPreprocessingRecord | CXTranslationUnit_KeepGoing | saving,
                &mut unit,
            )
        };
        (status == CXError_Success && !unit.is_null()).then(|| TranslationUnit(unit, PhantomData))
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        // SAFETY: its units borrow it, so they are gone.
        unsafe { clang_disposeIndex(self.0) }
    }
}

pub struct TranslationUnit<'index>(CXTranslationUnit, PhantomData<&'index Index>);

// SAFETY, for every block here: the unit is alive, and each handle is freed once, after its last use.
impl TranslationUnit<'_> {
    pub fn cursor(&self) -> Cursor<'_> {
        Cursor::new(unsafe { clang_getTranslationUnitCursor(self.0) })
    }

    pub fn file(&self, name: &str) -> Option<File> {
        let file = unsafe { clang_getFile(self.0, c_string(name).as_ptr()) };
        (!file.is_null()).then_some(File(file))
    }

    pub fn save(&self, path: &Path) -> bool {
        let path = c_string(path.as_os_str().as_encoded_bytes());
        unsafe { clang_saveTranslationUnit(self.0, path.as_ptr(), CXSaveTranslationUnit_None) == CXSaveError_None }
    }

    pub fn skipped_ranges(&self) -> Vec<(Location<'_>, Location<'_>)> {
        unsafe {
            let list = clang_getAllSkippedRanges(self.0);
            let ranges =
                (0..(*list).count as usize).map(|at| Location::ends(self.0, *(*list).ranges.add(at))).collect();
            clang_disposeSourceRangeList(list);
            ranges
        }
    }

    pub fn errors(&self) -> Vec<Diagnostic<'_>> {
        let is_instantiation_note = |notes, at| unsafe {
            string(clang_getDiagnosticSpelling(clang_getDiagnosticInSet(notes, at))).starts_with("in instantiation of")
        };
        unsafe {
            // `clang_getDiagnostic` would count them all again for each one.
            let all = clang_getDiagnosticSetFromTU(self.0);
            let each = (0..clang_getNumDiagnosticsInSet(all)).map(|at| clang_getDiagnosticInSet(all, at));
            let errors = each.filter(|&diagnostic| clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error);
            let convert = |diagnostic| {
                let notes = clang_getChildDiagnostics(diagnostic);
                Diagnostic {
                    location: Location::new(self.0, clang_getDiagnosticLocation(diagnostic)),
                    message: string(clang_getDiagnosticSpelling(diagnostic)),
                    in_instance: (0..clang_getNumDiagnosticsInSet(notes).min(2))
                        .any(|at| is_instantiation_note(notes, at)),
                }
            };
            errors.map(convert).collect()
        }
    }
}

impl Drop for TranslationUnit<'_> {
    fn drop(&mut self) {
        // SAFETY: its cursors and locations borrow it, so they are gone.
        unsafe { clang_disposeTranslationUnit(self.0) }
    }
}

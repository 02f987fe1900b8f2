//! Places in the text of a unit.

use std::marker::PhantomData;
use std::ptr::null_mut;

use clang_sys::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct File(pub(super) CXFile);

/// A file and a byte offset. Text that a macro pasted together has no file.
pub type Place = Option<(File, u32)>;

/// Clang numbers the bytes of all files and macro expansions in one row, and sets this bit for the expansions.
const IN_MACRO: u32 = 1 << 31;

#[derive(Clone, Copy)]
pub struct Location<'tu> {
    raw: CXSourceLocation,
    unit: CXTranslationUnit,
    /// It lies just past a token, and not at the start of one.
    is_end: bool,
    lifetime: PhantomData<&'tu ()>,
}

impl Location<'_> {
    pub(super) fn new(unit: CXTranslationUnit, raw: CXSourceLocation) -> Self {
        Location { raw, unit, is_end: false, lifetime: PhantomData }
    }

    pub(super) fn ends(unit: CXTranslationUnit, range: CXSourceRange) -> (Self, Self) {
        // SAFETY: both only copy fields of the range.
        let (start, end) = unsafe { (clang_getRangeStart(range), clang_getRangeEnd(range)) };
        (Location::new(unit, start), Location { is_end: true, ..Location::new(unit, end) })
    }

    /// In a macro, the start of the outermost use.
    pub fn expansion(self) -> Place {
        let (mut file, mut offset) = (null_mut(), 0);
        // SAFETY: the unit is alive, and libclang skips the null outputs.
        unsafe { clang_getExpansionLocation(self.raw, &mut file, null_mut(), null_mut(), &mut offset) };
        (!file.is_null()).then_some((File(file), offset))
    }

    /// Where the characters stand.
    ///
    /// Before version 19, `clang_getSpellingLocation` does not look into a macro's body. The tokenizer does, in all.
    pub fn spelling(self) -> Place {
        if self.serial() & IN_MACRO == 0 {
            return self.expansion();
        }
        // From an end, the tokenizer would pass on to the next token.
        let back = u32::from(self.is_end);
        let character = CXSourceLocation { int_data: self.serial() - back, ..self.raw };
        let (mut tokens, mut count) = (null_mut(), 0);
        // SAFETY: the unit is alive, the character lies in one of its tokens, and the list is freed after its last use.
        let spelled = unsafe {
            clang_tokenize(self.unit, clang_getRange(character, character), &mut tokens, &mut count);
            let first = (count > 0).then(|| clang_getTokenLocation(self.unit, *tokens));
            clang_disposeTokens(self.unit, tokens, count);
            first
        };
        let (file, offset) = Location::new(self.unit, spelled?).expansion()?;
        Some((file, offset + back))
    }

    /// Tells apart the inclusions of one file, and is 0 for no location.
    pub fn serial(self) -> u32 {
        self.raw.int_data
    }
}

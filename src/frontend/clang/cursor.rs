//! Cursors and types.
//!
//! SAFETY, for every block here: the lifetime keeps the unit alive, and libclang answers a query that does not fit
//! the cursor or type with a null or negative result.

use std::marker::PhantomData;

use clang_sys::*;

use super::{File, Location, string};

#[derive(Clone, Copy)]
pub struct Cursor<'tu>(CXCursor, PhantomData<&'tu ()>);

#[derive(Clone, Copy)]
pub struct Type<'tu>(CXType, PhantomData<&'tu ()>);

#[derive(Clone, Copy, Debug)]
pub enum Value {
    Int(i64),
    Float(f64),
}

macro_rules! tests {
    ($($name:ident => $function:ident,)*) => {$(
        pub fn $name(self) -> bool {
            unsafe { $function(self.0) != 0 }
        }
    )*};
}

macro_rules! links {
    ($($name:ident => $function:ident,)*) => {$(
        pub fn $name(self) -> Option<Cursor<'tu>> {
            Cursor::valid(unsafe { $function(self.0) })
        }
    )*};
}

macro_rules! types {
    ($($name:ident => $function:ident,)*) => {$(
        pub fn $name(self) -> Type<'tu> {
            Type(unsafe { $function(self.0) }, PhantomData)
        }
    )*};
}

fn push(list: CXClientData, cursor: CXCursor) {
    // The callers pass a list of this type, which outlives the traversal.
    unsafe { &mut *list.cast::<Vec<Cursor>>() }.push(Cursor::new(cursor));
}

impl<'tu> Cursor<'tu> {
    pub(super) fn new(raw: CXCursor) -> Self {
        Self(raw, PhantomData)
    }

    fn valid(raw: CXCursor) -> Option<Self> {
        (!(CXCursor_InvalidFile..=CXCursor_InvalidCode).contains(&raw.kind)).then(|| Self::new(raw))
    }

    pub fn kind(self) -> CXCursorKind {
        self.0.kind
    }

    pub fn is_expression(self) -> bool {
        (CXCursor_UnexposedExpr..CXCursor_UnexposedStmt).contains(&self.kind())
            || self.kind() == CXCursor_BuiltinBitCastExpr
    }

    pub fn is_statement(self) -> bool {
        (CXCursor_UnexposedStmt..CXCursor_BuiltinBitCastExpr).contains(&self.kind())
    }

    pub fn is_attribute(self) -> bool {
        (CXCursor_UnexposedAttr..CXCursor_PreprocessingDirective).contains(&self.kind())
    }

    pub fn is_preprocessing(self) -> bool {
        (CXCursor_PreprocessingDirective..=CXCursor_InclusionDirective).contains(&self.kind())
    }

    pub fn is_function(self) -> bool {
        [CXCursor_FunctionDecl, CXCursor_FunctionTemplate, CXCursor_CXXMethod].contains(&self.kind())
            || (CXCursor_Constructor..=CXCursor_ConversionFunction).contains(&self.kind())
    }

    pub fn is_class_template(self) -> bool {
        [CXCursor_ClassTemplate, CXCursor_ClassTemplatePartialSpecialization].contains(&self.kind())
    }

    pub fn is_class(self) -> bool {
        (CXCursor_StructDecl..=CXCursor_ClassDecl).contains(&self.kind()) || self.is_class_template()
    }

    /// The same for all cursors of one declaration, statement or expression.
    pub fn id(self) -> usize {
        self.0.data[usize::from(self.is_expression() || self.is_statement())] as usize
    }

    tests! {
        is_invalid => clang_isInvalidDeclaration,
        is_bit_field => clang_Cursor_isBitField,
        is_anonymous_record => clang_Cursor_isAnonymousRecordDecl,
        is_static_method => clang_CXXMethod_isStatic,
        is_virtual => clang_CXXMethod_isVirtual,
        is_virtual_base => clang_isVirtualBase,
        is_deleted => clang_CXXMethod_isDeleted,
        is_defaulted => clang_CXXMethod_isDefaulted,
        is_copy_constructor => clang_CXXConstructor_isCopyConstructor,
        is_move_constructor => clang_CXXConstructor_isMoveConstructor,
        has_attributes => clang_Cursor_hasAttrs,
    }

    links! {
        referenced => clang_getCursorReferenced,
        definition => clang_getCursorDefinition,
        parent => clang_getCursorSemanticParent,
        specialized_from => clang_getSpecializedCursorTemplate,
        initializer => clang_Cursor_getVarDeclInitializer,
    }

    types! {
        ty => clang_getCursorType,
        result_type => clang_getCursorResultType,
        enum_integer_type => clang_getEnumDeclIntegerType,
    }

    pub fn canonical(self) -> Self {
        Self::new(unsafe { clang_getCanonicalCursor(self.0) })
    }

    pub fn is_private(self) -> bool {
        unsafe { clang_getCXXAccessSpecifier(self.0) == CX_CXXPrivate }
    }

    /// Whether other units can name the declaration.
    pub fn is_external(self) -> bool {
        unsafe { clang_getCursorLinkage(self.0) == CXLinkage_External }
    }

    pub fn spelling(self) -> String {
        string(unsafe { clang_getCursorSpelling(self.0) })
    }

    pub fn location(self) -> Location<'tu> {
        unsafe { Location::new(clang_Cursor_getTranslationUnit(self.0), clang_getCursorLocation(self.0)) }
    }

    /// The end lies after the last token, or after the whole use of a macro whose body holds that token.
    pub fn extent(self) -> (Location<'tu>, Location<'tu>) {
        unsafe { Location::ends(clang_Cursor_getTranslationUnit(self.0), clang_getCursorExtent(self.0)) }
    }

    pub fn children(self) -> Vec<Self> {
        extern "C" fn visit(child: CXCursor, _parent: CXCursor, list: CXClientData) -> CXChildVisitResult {
            push(list, child);
            CXChildVisit_Continue
        }
        let mut children: Vec<Self> = Vec::new();
        unsafe { clang_visitChildren(self.0, visit, (&raw mut children).cast()) };
        children
    }

    /// For a template, the kind of what it declares.
    pub fn templated_kind(self) -> CXCursorKind {
        if self.kind() == CXCursor_FunctionTemplate || self.is_class_template() {
            unsafe { clang_getTemplateCursorKind(self.0) }
        } else {
            self.kind()
        }
    }

    pub fn has_global_storage(self) -> bool {
        unsafe { clang_Cursor_hasVarDeclGlobalStorage(self.0) == 1 }
    }

    /// The arguments of a call or construction, or the parameters of a function that is no template.
    pub fn arguments(self) -> Option<Vec<Self>> {
        let count = u32::try_from(unsafe { clang_Cursor_getNumArguments(self.0) }).ok()?;
        Some((0..count).filter_map(|at| Self::valid(unsafe { clang_Cursor_getArgument(self.0, at) })).collect())
    }

    pub fn overloads(self) -> Vec<Self> {
        let count = unsafe { clang_getNumOverloadedDecls(self.0) };
        (0..count).filter_map(|at| Self::valid(unsafe { clang_getOverloadedDecl(self.0, at) })).collect()
    }

    /// The template arguments of a function's or class's specialisation.
    pub fn template_arguments(self) -> Vec<Result<i64, Type<'tu>>> {
        // These queries refuse a method by its kind, though they work for any function.
        let raw = CXCursor {
            kind: if self.is_function() && self.kind() != CXCursor_FunctionTemplate {
                CXCursor_FunctionDecl
            } else {
                self.kind()
            },
            ..self.0
        };
        let count = u32::try_from(unsafe { clang_Cursor_getNumTemplateArguments(raw) }).unwrap_or(0);
        let argument = |at| unsafe {
            if clang_Cursor_getTemplateArgumentKind(raw, at) == CXTemplateArgumentKind_Integral {
                // The signed form would give -1 for `true`.
                let unsigned = clang_Cursor_getTemplateArgumentUnsignedValue(raw, at);
                Ok(if unsigned < 1 << 31 { unsigned as i64 } else { clang_Cursor_getTemplateArgumentValue(raw, at) })
            } else {
                Err(Type(clang_Cursor_getTemplateArgumentType(raw, at), PhantomData))
            }
        };
        (0..count).map(argument).collect()
    }

    pub fn evaluate(self) -> Option<Value> {
        unsafe {
            let result = clang_Cursor_Evaluate(self.0);
            if result.is_null() {
                return None;
            }
            let kind = clang_EvalResult_getKind(result);
            let value = if kind == CXEval_Int {
                Some(Value::Int(clang_EvalResult_getAsLongLong(result)))
            } else {
                (kind == CXEval_Float).then(|| Value::Float(clang_EvalResult_getAsDouble(result)))
            };
            clang_EvalResult_dispose(result);
            value
        }
    }

    pub fn enumerator_value(self) -> i64 {
        unsafe { clang_getEnumConstantDeclValue(self.0) }
    }

    pub fn binary_operator(self) -> String {
        string(unsafe { clang_getBinaryOperatorKindSpelling(clang_getCursorBinaryOperatorKind(self.0)) })
    }

    pub fn unary_operator(self) -> CXUnaryOperatorKind {
        unsafe { clang_getCursorUnaryOperatorKind(self.0) }
    }

    pub fn included_file(self) -> Option<File> {
        let file = unsafe { clang_getIncludedFile(self.0) };
        (!file.is_null()).then_some(File(file))
    }

    /// In bits, from the start of the class that declares the field.
    pub fn field_offset(self) -> Option<u64> {
        u64::try_from(unsafe { clang_Cursor_getOffsetOfField(self.0) }).ok()
    }

    pub fn bit_width(self) -> Option<u8> {
        u8::try_from(unsafe { clang_getFieldDeclBitWidth(self.0) }).ok()
    }
}

impl<'tu> Type<'tu> {
    pub fn kind(self) -> CXTypeKind {
        self.0.kind
    }

    /// The same for equal canonical types.
    pub fn id(self) -> usize {
        self.0.data[0] as usize
    }

    tests! {
        is_const => clang_isConstQualifiedType,
        is_volatile => clang_isVolatileQualifiedType,
        is_plain_old_data => clang_isPODType,
    }

    links! {
        declaration => clang_getTypeDeclaration,
    }

    types! {
        canonical => clang_getCanonicalType,
        pointee => clang_getPointeeType,
        element => clang_getArrayElementType,
    }

    pub fn is_reference(self) -> bool {
        [CXType_LValueReference, CXType_RValueReference].contains(&self.kind())
    }

    pub fn spelling(self) -> String {
        string(unsafe { clang_getTypeSpelling(self.0) })
    }

    pub fn is_pack(self) -> bool {
        self.kind() == CXType_Unexposed && self.spelling().ends_with("...")
    }

    pub fn array_length(self) -> Option<u64> {
        u64::try_from(unsafe { clang_getArraySize(self.0) }).ok()
    }

    pub fn bytes(self) -> Option<u64> {
        u64::try_from(unsafe { clang_Type_getSizeOf(self.0) }).ok()
    }

    pub fn alignment(self) -> Option<u64> {
        u64::try_from(unsafe { clang_Type_getAlignOf(self.0) }).ok()
    }

    pub fn template_argument_types(self) -> Vec<Self> {
        let count = u32::try_from(unsafe { clang_Type_getNumTemplateArguments(self.0) }).unwrap_or(0);
        (0..count).map(|at| Type(unsafe { clang_Type_getTemplateArgumentAsType(self.0, at) }, PhantomData)).collect()
    }

    /// Unlike the children of its declaration, this works for an instantiation too.
    pub fn fields(self) -> Vec<Cursor<'tu>> {
        extern "C" fn visit(field: CXCursor, list: CXClientData) -> CXVisitorResult {
            push(list, field);
            CXVisit_Continue
        }
        let mut fields: Vec<Cursor> = Vec::new();
        unsafe { clang_Type_visitFields(self.0, visit, (&raw mut fields).cast()) };
        fields
    }
}

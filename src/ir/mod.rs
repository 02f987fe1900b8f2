//! The device code of one translation unit, owned and free of libclang.
//!
//! Code that was not understood is `Lost`, never absent.

mod body;
mod edit;
mod exprs;
mod objects;
mod parts;
mod print;
pub mod ptx;
mod types;
mod walk;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::body::*;
pub use self::exprs::*;
pub use self::types::*;
pub use self::walk::Node;
pub use crate::builtins::{Intrinsic, Members, Operation, Shuffle};
use crate::source::{FileId, Loc, Span};

pub type Name = Arc<str>;

macro_rules! ids {
    ($($id:ident indexes $field:ident: $item:ty;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $id(pub u32);

        impl std::ops::Index<$id> for Unit {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }
    )*};
}

ids! {
    FunctionId indexes functions: Function;
    VarId indexes variables: Variable;
    TypeId indexes types: Type;
    RecordId indexes records: Record;
}

impl TypeId {
    /// `Unit::types` starts with `Type::Unknown`.
    pub const UNKNOWN: TypeId = TypeId(0);
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unit {
    pub main: FileId,
    /// The device functions of the files that this unit answers for, and all that they or its launches reach.
    pub functions: Vec<Function>,
    /// Globals, parameters, locals and non-type template parameters. A lambda names its captures by these ids.
    pub variables: Vec<Variable>,
    pub types: Vec<Type>,
    pub records: Vec<Record>,
    pub launches: Vec<Launch>,
    /// The uses of project macros inside `functions`.
    pub macro_uses: Vec<MacroUse>,
    /// The project's macro definitions, in the order in which the preprocessor met them.
    pub macros: Vec<Macro>,
    /// The active `#include` lines, in the order in which the preprocessor met them.
    pub includes: Vec<Include>,
    /// Regions that the preprocessor skipped.
    pub inactive: Vec<Span>,
    /// Macros defined only to bring hidden code into view. A fix that rests on this unit is assumed.
    pub supposed_macros: Vec<String>,
    pub errors: Vec<ParseError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Space {
    Kernel,
    Device,
    HostDevice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Free,
    Method,
    StaticMethod,
    /// Its member initialisers open its body, as `StmtKind::MemberInit`.
    Constructor,
    Destructor,
    Lambda,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Templating {
    Plain,
    /// A template, or a member or lambda of one, as written. Its types may be unknown.
    Pattern,
    /// An instantiation, with the same `Loc`s and `key` as its pattern.
    Instance,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    /// Unqualified, with no template arguments: `reduce`, `operator()`.
    pub name: Name,
    /// Where the definition's name stands (a lambda's `[`). It identifies the function across units and instances.
    pub key: Loc,
    /// The whole definition.
    pub span: Span,
    /// Prototypes other than the definition.
    pub declarations: Vec<Span>,
    /// It has further prototypes, in other units or inside functions.
    pub declared_apart: bool,
    pub space: Space,
    pub role: Role,
    /// Declared `virtual`, or an override, even one that does not say so.
    pub is_virtual: bool,
    pub templating: Templating,
    /// The class of a member.
    pub owner: Option<RecordId>,
    /// A pattern's own template parameters in order: a variable for a value, `None` for a type.
    pub template_params: Vec<Option<VarId>>,
    /// An instance's integer template arguments, those of its class too, by parameter name.
    pub template_values: Vec<(Name, i64)>,
    pub params: Vec<VarId>,
    pub result: TypeId,
    /// Where the result's type is written, before the name.
    pub result_spelling: Option<Span>,
    pub body: Stmt,
    /// The first argument of `__launch_bounds__`.
    pub launch_bound: Option<u32>,
    /// This unit analyses the function alone if nothing calls it. Each definition is owned by at least one unit.
    pub owned: bool,
    /// The body holds lost code or a parse error.
    pub damaged: bool,
    /// Where the damage may hide a jump, a guard or a shared access. With no such place, all its statements were read,
    /// and only types and callees are missing.
    pub hidden_code: Option<Span>,
    /// A name that nothing declares. As a macro, it may name any local.
    pub first_undeclared: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Storage {
    Local,
    Param,
    Shared,
    /// `__device__`, `__managed__` and `static` variables.
    Global,
    /// `__constant__` memory, and `const` objects at file or class scope.
    Constant,
    /// A non-type template parameter of a pattern, or of its class.
    TemplateParam,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: Name,
    /// Where the name is declared.
    pub loc: Loc,
    pub ty: TypeId,
    pub storage: Storage,
    pub is_const: bool,
    /// The object, its elements or what it points or refers to are `volatile`.
    pub volatile: bool,
    /// A parameter's default, or the initialiser of a variable outside functions: a table, or a constant that could
    /// not be folded, such as a pattern's enumerator. Unless it `is_const`, code anywhere may have changed it since.
    pub default: Option<Box<Expr>>,
    /// For a local or a parameter, unless a macro's argument gives its name.
    pub spelling: Option<Box<Spelling>>,
}

/// The text of a declaration, in the function or the macro's body that holds the variable's name.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Spelling {
    /// The `static const float` of `static const float *rows[4] = {}`.
    pub specifiers: Span,
    /// Its `*rows[4]`.
    pub declarator: Span,
    /// Its `= {}`.
    pub initialiser: Option<Span>,
}

/// One way in which host or device code launches a kernel. A launch with several known shapes appears once for each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub span: Span,
    pub kernel: FunctionId,
    /// For a pattern: its explicit template arguments in order, where they are known integers.
    pub template_args: Vec<Option<i64>>,
    /// Each extent only where it is proved.
    pub block: [Option<u32>; 3],
    pub grid: [Option<u32>; 3],
    /// A value that an unproved extent can take, such as a default that the command line may replace.
    pub block_hint: [Option<u32>; 3],
    /// A width below a warp's that the host can give the rows, where `block[0]` is not proved.
    pub narrow_row: Option<u32>,
    /// The integer arguments that are proved constant.
    pub args: Vec<Option<i64>>,
    /// For each argument, where that is known.
    pub factors: Vec<Factors>,
}

/// An argument is `constant`, times the block's extent on `axis`, times an unknown if it `has_others`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Factors {
    pub constant: u32,
    pub axis: Option<usize>,
    pub has_others: bool,
    /// The block's size is worked out from one of several factors, so the host may well keep the two in step.
    pub sizes_block: bool,
    /// What the host asserts it to be a multiple of, or 1.
    pub checked: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Macro {
    pub name: Name,
    /// From the name to the end of the body.
    pub span: Span,
    /// How many of `Unit::includes` were met before it.
    pub includes_before: u32,
    /// Its number, if that may count threads and another build may give it another.
    pub changeable_size: Option<u32>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct MacroUse {
    pub span: Span,
    /// An index into `Unit::macros`.
    pub definition: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Include {
    pub span: Span,
    /// The text between the quotes or angle brackets.
    pub spelled: String,
    /// `None` for a header that is missing or built in.
    pub file: Option<FileId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ParseError {
    pub span: Span,
    pub message: String,
}

//! Statements and expressions, in the shape in which they were written.

use serde::{Deserialize, Serialize};

use super::{FunctionId, Name, TypeId, VarId};
use crate::source::{Loc, Span};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stmt {
    /// With the closing `;`, and with a `#pragma unroll` before a loop.
    pub loc: Loc,
    pub kind: StmtKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum StmtKind {
    Block(Vec<Stmt>),
    /// Empty for a typedef, a `using`, a local class and the like.
    Decl(Vec<Declarator>),
    Expr(Expr),
    /// `init` holds an init statement or the condition's variable. `if constexpr` has `constant` set.
    If {
        init: Option<Box<Stmt>>,
        cond: Expr,
        then: Box<Stmt>,
        otherwise: Option<Box<Stmt>>,
        constant: bool,
    },
    Loop(Box<Loop>),
    /// The labels are `Case` statements in `body`.
    Switch {
        init: Option<Box<Stmt>>,
        value: Expr,
        body: Box<Stmt>,
    },
    /// `value` is `None` for `default`. `body` is the one statement after the label.
    Case {
        value: Option<Expr>,
        body: Box<Stmt>,
    },
    Label {
        name: Name,
        body: Box<Stmt>,
    },
    Goto(Name),
    Break,
    Continue,
    Return(Option<Expr>),
    /// A constructor's initialiser for a field, or for a base class or delegate when `field` is `None`.
    MemberInit {
        field: Option<Name>,
        value: Expr,
    },
    Asm(Asm),
    Empty,
    /// Text that no cursor covers. It may do anything to the variables that it names.
    Lost(Vec<VarId>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Declarator {
    pub var: VarId,
    pub init: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LoopForm {
    For,
    While,
    DoWhile,
    /// `init` declares the element with no value, and `cond` is the range.
    Range,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loop {
    pub form: LoopForm,
    pub init: Option<Stmt>,
    pub cond: Option<Expr>,
    pub step: Option<Expr>,
    pub body: Stmt,
    /// For a range of a class whose `begin` and `end` are in sight.
    pub iteration: Option<Box<Iteration>>,
}

/// The calls that a range `for` makes unwritten. Each has the `loc` of the range.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Iteration {
    /// Refers to the range.
    pub range: VarId,
    /// Declares the two iterators.
    pub start: Stmt,
    pub more: Expr,
    pub element: Expr,
    pub advance: Expr,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Asm {
    /// The template's string literals, joined and unescaped, after macro expansion.
    pub text: String,
    /// Where each of them is written, which may be in a macro's body.
    pub literals: Vec<Span>,
    /// `%0` onwards are the outputs, then the inputs.
    pub outputs: Vec<Expr>,
    pub inputs: Vec<Expr>,
    /// The constraint of each output and then of each input, such as `+r`.
    pub constraints: Vec<String>,
    pub clobbers_memory: bool,
}

/// Implicit conversions are dropped, except those between arithmetic types. Parentheses make no node:
/// `(a + b)` is the node `a + b`, whose `loc` leaves them out, while its parent's `loc` takes them in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expr {
    pub loc: Loc,
    /// Never a reference.
    pub ty: TypeId,
    pub kind: ExprKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ExprKind {
    /// A literal, or a constant that the compiler folded: an enumerator, `sizeof`, a `const` at file or class scope,
    /// an instance's template argument. Null pointers and `bool`s too. `const` locals stay variables.
    Int(i64),
    Float(f64),
    Text,
    /// A compile-time constant that is dependent or from a missing header, by its text: `Traits::WIDTH`, `sizeof(T)`.
    Constant(Name),
    Var(VarId),
    Special(Special),
    /// A pointer, as in C++.
    This,
    /// `a->b` has `arrow` set, and so has an implicit `this->b`.
    Member {
        base: Box<Expr>,
        field: Name,
        arrow: bool,
    },
    Index {
        base: Box<Expr>,
        index: Box<Expr>,
    },
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `op` is set for `+=` and its kin, which compute in the common type of the two sides.
    /// A copy or move `operator=` that is trivial or built in is an `Assign` too.
    Assign {
        op: Option<BinaryOp>,
        target: Box<Expr>,
        value: Box<Expr>,
    },
    Conditional {
        cond: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    /// To `ty`. `to_reference` marks `(T&)x`, and `volatile` a cast that adds that qualifier.
    Cast {
        value: Box<Expr>,
        implicit: bool,
        to_reference: bool,
        volatile: bool,
    },
    /// The bytes of the operand as an object of type `ty`.
    BitCast(Box<Expr>),
    Call(Box<Call>),
    /// An object of type `ty`. With no constructor the arguments fill its fields or elements in order, as in `{1, 2}`,
    /// and the rest are zero: see `Unit::initialised_fields`. Inner braces that were left out are put back.
    /// A trivial copy or move is just its operand. In a pattern, `T(a, b)` and `T x(a, b)` have no constructor.
    Construct {
        constructor: Option<FunctionId>,
        args: Vec<Expr>,
    },
    /// `.field = value` among the arguments of a `Construct`. A field's own initialiser is added there as one too.
    Designated {
        field: Name,
        value: Box<Expr>,
    },
    /// The body names what it captures by the ids that those variables have outside it.
    Lambda {
        function: FunctionId,
        captures: Vec<Capture>,
    },
    /// A function named but not called.
    Function(Callee),
    /// `({ ... })`, whose value is that of its last statement.
    Statements(Box<Stmt>),
    /// An expression that did not parse, with the parts that did and the variables that its text names.
    Lost {
        parts: Vec<Expr>,
        names: Vec<VarId>,
    },
}

/// Written in the brackets, or implied by a `=` or `&` there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Capture {
    /// The lambda keeps the value that the variable has where the lambda is made.
    Copy(VarId),
    Reference(VarId),
    /// `name = value`, which declares a variable of the lambda's own. For `&name = value`, its type is a reference.
    Declared(VarId, Expr),
    /// `*this`, a copy of the object.
    Object,
}

impl Capture {
    pub fn variable(&self) -> Option<VarId> {
        match self {
            Capture::Copy(var) | Capture::Reference(var) | Capture::Declared(var, _) => Some(*var),
            Capture::Object => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Special {
    ThreadIdx,
    BlockIdx,
    BlockDim,
    GridDim,
    WarpSize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub callee: Callee,
    /// The callee's unqualified name as written. In a macro's body, `in_macro` is where that token is spelled.
    pub name_loc: Loc,
    /// The object of a member call or member operator: `a` in `a.f()` and `a(x)`, and `*p` for `p->f()`.
    pub object: Option<Expr>,
    /// Only the arguments that were written.
    pub args: Vec<Expr>,
    /// Explicit template arguments in order, `None` for a type. Filled unless the callee is an instance.
    pub template_args: Vec<Option<Expr>>,
    pub notation: Notation,
}

/// How a call is written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Notation {
    /// By the callee's bare name: `f(x)`, `a.f(x)`.
    Plain,
    /// By a name with scopes or template arguments, given here after macro expansion: `Base::f`, `f<int>`.
    /// A virtual function that is called so is not overridden.
    Qualified(Name),
    /// `a < b`, `-a`, `a += b`.
    Operator,
    /// `a[i]`, `functor(x)`.
    Brackets,
    /// A conversion, a constructor with no body in sight, or a step of a range `for`.
    Unwritten,
}

impl Call {
    pub fn is_operator(&self) -> bool {
        matches!(self.notation, Notation::Operator | Notation::Brackets)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Callee {
    Function(FunctionId),
    /// Declared by the built-in model, by its unqualified name: `__shfl_down`, `atomicAdd`, `min`, `tiled_partition`,
    /// `sync`, `Sum`. Operators of the model's types are plain `Unary`, `Binary` and `Assign` nodes.
    Builtin(Name),
    /// A dependent or broken call, with the project's functions of that name that take that many arguments.
    /// A call of a dependent object is named `operator()`. No candidates means that no body is in sight.
    Unresolved {
        name: Name,
        candidates: Vec<FunctionId>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UnaryOp {
    Plus,
    Negate,
    Not,
    Complement,
    Deref,
    AddressOf,
    PreIncrement,
    PreDecrement,
    PostIncrement,
    PostDecrement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
    Lt,
    Le,
    Gt,
    Ge,
    Eq,
    Ne,
    And,
    Or,
    Comma,
}

impl Loop {
    /// The variable that its step, or else the last statement of its body, halves.
    pub fn halved(&self) -> Option<VarId> {
        let last = if let StmtKind::Block(stmts) = &self.body.kind { stmts.last() } else { Some(&self.body) };
        let last = last.and_then(|stmt| if let StmtKind::Expr(expr) = &stmt.kind { Some(expr) } else { None });
        let ExprKind::Assign { op: Some(op), target, value } = &self.step.as_ref().or(last)?.kind else { return None };
        match (&target.kind, op, &value.bare().kind) {
            (&ExprKind::Var(var), BinaryOp::Shr, ExprKind::Int(1))
            | (&ExprKind::Var(var), BinaryOp::Div, ExprKind::Int(2)) => Some(var),
            _ => None,
        }
    }
}

//! The small part of CUDA in which kernels are generated.
//!
//! Every value is 32 bits: data is `unsigned` or `float`, an index is a small `int`, and a pointer is an address.
//! No comparison or division is generated on an `int` that may be negative, so one unsigned arithmetic serves all.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Add,
    FloatAdd,
    Sub,
    Mul,
    Div,
    Rem,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitXor,
    Max,
    Less,
    AtLeast,
    Greater,
    Equal,
    And,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Not,
    CountBits,
    /// A cast to `unsigned char`.
    LowByte,
    /// A float whose sums depend on their order.
    Reciprocal,
    FloatBits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    Index,
    Up,
    Down,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vote {
    Any,
    All,
    Ballot,
    /// `__syncthreads_count`.
    BlockCount,
}

/// How an intrinsic is spelled. In lock step all three mean the lanes that are here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mask {
    Absent,
    Full,
    Active,
}

#[derive(Clone, Debug)]
pub enum Expr {
    Number(u32),
    /// A variable, or a built-in such as `threadIdx.x`.
    Name(String),
    Element(String, Box<Expr>),
    Unary(Unary, Box<Expr>),
    Binary(Op, Box<Expr>, Box<Expr>),
    Choice(Box<Expr>, Box<Expr>, Box<Expr>),
    Shuffle {
        kind: Shuffle,
        mask: Mask,
        value: Box<Expr>,
        source: Box<Expr>,
        width: u32,
    },
    Vote(Vote, Mask, Box<Expr>),
    /// By index into `Kernel::helpers`.
    Call(usize, Vec<Expr>),
}

#[derive(Clone, Debug)]
pub enum Stmt {
    Shared {
        ty: &'static str,
        name: String,
        length: u32,
    },
    Let {
        ty: &'static str,
        name: String,
        value: Expr,
    },
    /// The target is a `Name` or an `Element`.
    Assign(Expr, Option<Op>, Expr),
    AtomicAdd(Expr, Expr),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    /// `for (int name = first; test; name op= step)`.
    For {
        name: String,
        first: Expr,
        test: Expr,
        step: (Op, Expr),
        body: Vec<Stmt>,
    },
    Break,
    Continue,
    Return(Option<Expr>),
    Barrier,
    SyncWarp,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Types and names.
    pub params: Vec<(&'static str, String)>,
    /// The first parameter is a template's, and takes a constant.
    pub is_template: bool,
    pub body: Vec<Stmt>,
}

/// A kernel and its launch. It takes `(unsigned* out, const unsigned* in, const unsigned* extra, int n)`.
///
/// `in` has an element for each thread, `out` has one more for atomics, and `extra` has `n`.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    pub seed: u64,
    pub blocks: u32,
    pub shape: [u32; 3],
    pub n: u32,
    /// It is right by construction on any GPU, so that any finding is a false alarm.
    pub is_correct: bool,
    /// The source does not show the block's size, which is a multiple of 32. Its fixes may be assumed ones.
    pub hides_size: bool,
    /// Some lanes exchange values at an address that the data chooses, which the analysis does not always see.
    pub has_data_addresses: bool,
    pub helpers: Vec<Function>,
    pub body: Vec<Stmt>,
}

impl Kernel {
    pub fn block_size(&self) -> u32 {
        self.shape.iter().product()
    }

    pub fn threads(&self) -> u32 {
        self.blocks * self.block_size()
    }
}

impl Stmt {
    /// Whether the test holds for this statement or one inside it.
    pub fn holds(&self, test: &impl Fn(&Stmt) -> bool) -> bool {
        test(self)
            || match self {
                Stmt::If(_, then, otherwise) => then.iter().chain(otherwise).any(|inner| inner.holds(test)),
                Stmt::For { body, .. } => body.iter().any(|inner| inner.holds(test)),
                _ => false,
            }
    }
}

impl From<u32> for Expr {
    fn from(number: u32) -> Expr {
        Expr::Number(number)
    }
}

impl From<&str> for Expr {
    fn from(name: &str) -> Expr {
        Expr::Name(name.to_owned())
    }
}

pub fn binary(left: impl Into<Expr>, op: Op, right: impl Into<Expr>) -> Expr {
    Expr::Binary(op, Box::new(left.into()), Box::new(right.into()))
}

pub fn unary(op: Unary, operand: impl Into<Expr>) -> Expr {
    Expr::Unary(op, Box::new(operand.into()))
}

pub fn choice(test: Expr, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Expr {
    Expr::Choice(Box::new(test), Box::new(then.into()), Box::new(otherwise.into()))
}

pub fn element(array: &str, index: impl Into<Expr>) -> Expr {
    Expr::Element(array.to_owned(), Box::new(index.into()))
}

pub fn declare(ty: &'static str, name: &str, value: impl Into<Expr>) -> Stmt {
    Stmt::Let { ty, name: name.to_owned(), value: value.into() }
}

pub fn assign(target: impl Into<Expr>, value: impl Into<Expr>) -> Stmt {
    Stmt::Assign(target.into(), None, value.into())
}

pub fn update(target: impl Into<Expr>, op: Op, value: impl Into<Expr>) -> Stmt {
    Stmt::Assign(target.into(), Some(op), value.into())
}

pub fn when(test: Expr, body: Vec<Stmt>) -> Stmt {
    Stmt::If(test, body, Vec::new())
}

//! The state of lowering one declaration, and the building of nodes that cursors and tokens share.

use std::cell::OnceCell;

use super::Lowerer;
use super::tree::{Node, Oracle};
use super::types::INT;
use crate::builtins;
use crate::frontend::clang::Cursor;
use crate::frontend::launch;
use crate::frontend::text::{Run, Text};
use crate::ir::{
    BinaryOp, Call, Callee, Expr, ExprKind, Field, FunctionId, Name, RecordId, Special, Stmt, StmtKind, Templating,
    Type, TypeId, UnaryOp, VarId,
};
use crate::project::patches::CONFIGURE;
use crate::source::Loc;

#[derive(Clone, Copy, Debug)]
pub enum Binding {
    Var(VarId),
    Int(i64),
    Type(TypeId),
}

impl Binding {
    pub fn int(self) -> Option<i64> {
        if let Binding::Int(value) = self { Some(value) } else { None }
    }
}

/// The names in sight, innermost last.
pub type Scope = Vec<(Name, Binding)>;

/// A node's kind, or the operand that stands for the whole of it.
pub enum Made {
    Kind(ExprKind),
    Operand(Expr),
}

pub struct Body<'l, 'a, 'tu> {
    pub unit: &'l mut Lowerer<'a, 'tu>,
    pub text: &'l Text<'a>,
    root: Option<&'l Node<'tu>>,
    oracle: OnceCell<Oracle<'l, 'tu>>,
    pub scope: Scope,
    pub function: Option<FunctionId>,
    pub owner: Option<RecordId>,
    /// The classes round the declaration, innermost first.
    pub classes: Vec<Cursor<'tu>>,
    pub templating: Templating,
    pub damaged: bool,
    /// How deep the parser of lost code is.
    pub depth: usize,
    /// How deep in an object the defaults of its parts are being lowered.
    pub part_depth: usize,
}

pub fn binary_operator(text: &str) -> Option<BinaryOp> {
    Some(match text {
        "+" => BinaryOp::Add,
        "-" => BinaryOp::Sub,
        "*" => BinaryOp::Mul,
        "/" => BinaryOp::Div,
        "%" => BinaryOp::Rem,
        "<<" => BinaryOp::Shl,
        ">>" => BinaryOp::Shr,
        "&" | "bitand" => BinaryOp::BitAnd,
        "|" | "bitor" => BinaryOp::BitOr,
        "^" | "xor" => BinaryOp::BitXor,
        "<" => BinaryOp::Lt,
        "<=" => BinaryOp::Le,
        ">" => BinaryOp::Gt,
        ">=" => BinaryOp::Ge,
        "==" => BinaryOp::Eq,
        "!=" | "not_eq" => BinaryOp::Ne,
        "&&" | "and" => BinaryOp::And,
        "||" | "or" => BinaryOp::Or,
        "," => BinaryOp::Comma,
        _ => return None,
    })
}

pub fn prefix_operator(text: &str) -> Option<UnaryOp> {
    Some(match text {
        "+" => UnaryOp::Plus,
        "-" => UnaryOp::Negate,
        "!" | "not" => UnaryOp::Not,
        "~" | "compl" => UnaryOp::Complement,
        "*" => UnaryOp::Deref,
        "&" => UnaryOp::AddressOf,
        "++" => UnaryOp::PreIncrement,
        "--" => UnaryOp::PreDecrement,
        _ => return None,
    })
}

pub fn special(name: &str) -> Option<Special> {
    Some(match name {
        "threadIdx" => Special::ThreadIdx,
        "blockIdx" => Special::BlockIdx,
        "blockDim" => Special::BlockDim,
        "gridDim" => Special::GridDim,
        "warpSize" => Special::WarpSize,
        _ => return None,
    })
}

/// The node for an operator that takes two operands.
pub fn operation(operator: &str, left: Expr, right: Expr) -> ExprKind {
    let is_configuration = matches!(&left.kind, ExprKind::Call(call) if matches!(&call.callee, Callee::Builtin(name) if &**name == CONFIGURE));
    if is_configuration && operator == "," {
        return launch::node(left, right);
    }
    match (binary_operator(operator), operator.strip_suffix('=')) {
        (Some(op), _) => ExprKind::Binary(op, left.into(), right.into()),
        (None, Some(op)) => ExprKind::Assign { op: binary_operator(op), target: left.into(), value: right.into() },
        (None, None) => ExprKind::Lost { parts: vec![left, right], names: Vec::new() },
    }
}

impl<'l, 'a, 'tu> Body<'l, 'a, 'tu> {
    pub fn new(unit: &'l mut Lowerer<'a, 'tu>, text: &'l Text<'a>, root: Option<&'l Node<'tu>>, scope: Scope) -> Self {
        let (oracle, classes, templating) = (OnceCell::new(), Vec::new(), Templating::Plain);
        Body {
            unit,
            text,
            root,
            oracle,
            scope,
            function: None,
            owner: None,
            classes,
            templating,
            damaged: false,
            depth: 0,
            part_depth: 0,
        }
    }

    pub fn oracle(&self) -> &Oracle<'l, 'tu> {
        self.oracle.get_or_init(|| {
            let mut oracle = Oracle::default();
            self.root.into_iter().for_each(|root| oracle.learn(root, self.text));
            oracle
        })
    }

    pub fn lookup(&self, name: &str) -> Option<Binding> {
        self.scope.iter().rfind(|(known, _)| **known == *name).map(|(_, binding)| *binding)
    }

    pub fn scoped<R>(&mut self, lower: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.scope.len();
        let result = lower(self);
        self.scope.truncate(outer);
        result
    }

    pub fn type_of(&self, ty: TypeId) -> &Type {
        &self.unit.unit[self.unit.without_reference(ty)]
    }

    pub fn is_arithmetic(&self, ty: TypeId) -> bool {
        matches!(self.type_of(ty), Type::Bool | Type::Int { .. } | Type::Float { .. })
    }

    pub fn record(&self, ty: TypeId) -> Option<RecordId> {
        if let Type::Record(record) = self.type_of(ty) { Some(*record) } else { None }
    }

    pub fn element(&self, ty: TypeId) -> TypeId {
        match self.type_of(ty) {
            Type::Pointer(element) | Type::Array { element, .. } => *element,
            _ => TypeId::UNKNOWN,
        }
    }

    pub fn field(&self, record: Option<RecordId>, name: &str) -> Option<&Field> {
        self.unit.unit[record?].field(name)
    }

    /// Makes a node. Where the type is not given, it is worked out as far as the operands allow.
    pub fn make(&mut self, loc: Loc, ty: TypeId, mut kind: ExprKind) -> Expr {
        if let ExprKind::Call(call) = &mut kind {
            self.resolve_alias(call);
        }
        self.damaged |= matches!(kind, ExprKind::Lost { .. });
        let ty = if ty == TypeId::UNKNOWN { self.infer(&kind) } else { ty };
        Expr { loc, ty: self.unit.without_reference(ty), kind }
    }

    /// `any(p)` is `__any(p)`, unless `p` is of a type that an `int` would cut short.
    fn resolve_alias(&mut self, call: &mut Call) {
        if let (Callee::Builtin(name), None, [operand]) = (&mut call.callee, &call.object, &call.args[..])
            && let Some(intrinsic) = builtins::function(name).and_then(|row| row.alias.as_deref())
        {
            *name = intrinsic.into();
            self.damaged |= !matches!(self.type_of(operand.bare().ty), Type::Bool | Type::Int { bytes: ..=4, .. });
        }
    }

    pub fn finish(&mut self, loc: Loc, ty: TypeId, made: Made) -> Expr {
        match made {
            Made::Kind(kind) => self.make(loc, ty, kind),
            Made::Operand(operand) => operand,
        }
    }

    pub fn this(&mut self, loc: Loc) -> Expr {
        let class = self.owner.map_or(TypeId::UNKNOWN, |owner| self.unit.intern(Type::Record(owner)));
        Expr { loc, ty: self.unit.intern(Type::Pointer(class)), kind: ExprKind::This }
    }

    pub fn dereference(&mut self, pointer: Expr) -> Expr {
        self.make(pointer.loc, TypeId::UNKNOWN, ExprKind::Unary(UnaryOp::Deref, pointer.into()))
    }

    /// The implicit conversion between arithmetic types. Other conversions make no node.
    pub fn convert(&mut self, value: Expr, to: TypeId) -> Expr {
        if value.ty == to
            || !self.is_arithmetic(value.ty)
            || !self.is_arithmetic(to)
            || self.unit.without_reference(to) != to
        {
            return value;
        }
        Expr {
            loc: value.loc,
            ty: to,
            kind: ExprKind::Cast { value: value.into(), implicit: true, to_reference: false, volatile: false },
        }
    }

    fn common_type(&mut self, left: TypeId, right: TypeId) -> TypeId {
        let rank = |ty: &Type| match *ty {
            Type::Bool => Some(0),
            Type::Int { bytes, signed } => Some(u32::from(bytes) * 2 + u32::from(!signed)),
            Type::Float { bytes } => Some(100 + u32::from(bytes)),
            _ => None,
        };
        match (rank(self.type_of(left)), rank(self.type_of(right))) {
            (Some(a), Some(b)) if a.max(b) < 8 => self.unit.intern(INT),
            (Some(a), Some(b)) if a >= b => left,
            (Some(_), Some(_)) => right,
            _ => TypeId::UNKNOWN,
        }
    }

    fn infer(&mut self, kind: &ExprKind) -> TypeId {
        use BinaryOp::*;
        let is_address = |ty: TypeId| matches!(self.type_of(ty), Type::Pointer(_) | Type::Array { .. });
        match kind {
            ExprKind::Int(value) => {
                self.unit.intern(Type::Int { bytes: if i32::try_from(*value).is_ok() { 4 } else { 8 }, signed: true })
            }
            ExprKind::Var(variable) => self.unit.unit[*variable].ty,
            ExprKind::Special(Special::WarpSize) => self.unit.intern(INT),
            ExprKind::Special(_) => self.vector_type("uint3").unwrap_or(TypeId::UNKNOWN),
            ExprKind::Member { base, field, arrow } => {
                let record = self.record(if *arrow { self.element(base.ty) } else { base.ty });
                self.field(record, field).map_or(TypeId::UNKNOWN, |field| field.ty)
            }
            ExprKind::Index { base, .. } | ExprKind::Unary(UnaryOp::Deref, base) => self.element(base.ty),
            ExprKind::Unary(UnaryOp::AddressOf, operand) => self.unit.intern(Type::Pointer(operand.ty)),
            ExprKind::Unary(UnaryOp::Not, _) | ExprKind::Binary(Lt | Le | Gt | Ge | Eq | Ne | And | Or, ..) => {
                self.unit.intern(Type::Bool)
            }
            ExprKind::Unary(UnaryOp::Plus | UnaryOp::Negate | UnaryOp::Complement, value)
            | ExprKind::Binary(Shl | Shr, value, _) => self.common_type(value.ty, value.ty),
            ExprKind::Unary(_, value) | ExprKind::Binary(Comma, _, value) | ExprKind::Assign { target: value, .. } => {
                value.ty
            }
            ExprKind::Binary(Sub, left, right) if is_address(left.ty) && is_address(right.ty) => {
                self.unit.intern(Type::Int { bytes: 8, signed: true })
            }
            ExprKind::Binary(Add | Sub, left, right) if is_address(left.ty) || is_address(right.ty) => {
                let element = self.element(if is_address(left.ty) { left.ty } else { right.ty });
                self.unit.intern(Type::Pointer(element))
            }
            ExprKind::Conditional { then, otherwise, .. } if then.ty == otherwise.ty => then.ty,
            ExprKind::Binary(_, left, right) | ExprKind::Conditional { then: left, otherwise: right, .. } => {
                self.common_type(left.ty, right.ty)
            }
            ExprKind::Call(call) => self.result_of(call),
            ExprKind::Designated { value, .. } => value.ty,
            _ => TypeId::UNKNOWN,
        }
    }

    /// The variables that a run of tokens names. Its other words may be calls that the IR will not show.
    pub fn names_in(&mut self, run: Option<Run>) -> Vec<VarId> {
        let variable = |binding| if let Binding::Var(variable) = binding { Some(variable) } else { None };
        // The text of an included file is not at hand.
        let Some(run) = run.filter(|run| !self.text.is(run.start, "#")) else {
            return self.scope.iter().filter_map(|(_, binding)| variable(*binding)).collect();
        };
        let mut names = Vec::new();
        for at in run.filter(|&at| self.text.is_word(at)) {
            match self.lookup(self.text.get(at)).and_then(variable) {
                Some(variable) => names.push(variable),
                None if self.unit.declarations.has(self.text.get(at)) => {
                    self.unit.loose_names.push((self.text.get(at).into(), self.text.tokens[at].at()));
                }
                None => {}
            }
        }
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn lost(&mut self, loc: Loc, run: Option<Run>, parts: Vec<Expr>) -> Expr {
        self.damaged = true;
        Expr { loc, ty: TypeId::UNKNOWN, kind: ExprKind::Lost { parts, names: self.names_in(run) } }
    }

    pub fn lost_statement(&mut self, loc: Loc, run: Option<Run>) -> Stmt {
        self.damaged = true;
        Stmt { loc, kind: StmtKind::Lost(self.names_in(run)) }
    }
}

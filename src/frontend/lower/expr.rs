//! Expressions from sound cursors.

use clang_sys::*;

use super::body::{Body, Made, operation};
use super::implicit::substituted_function;
use super::tree::Node;
use super::types::is_volatile;
use super::variables::constant;
use crate::frontend::text::QualifiedName;
use crate::ir::{Expr, ExprKind, Intrinsic, Operation, TypeId, UnaryOp};

fn unary_operator(node: &Node) -> UnaryOp {
    match node.cursor.unary_operator() {
        CXUnaryOperator_PostInc => UnaryOp::PostIncrement,
        CXUnaryOperator_PostDec => UnaryOp::PostDecrement,
        CXUnaryOperator_PreInc => UnaryOp::PreIncrement,
        CXUnaryOperator_PreDec => UnaryOp::PreDecrement,
        CXUnaryOperator_AddrOf => UnaryOp::AddressOf,
        CXUnaryOperator_Deref => UnaryOp::Deref,
        CXUnaryOperator_Minus => UnaryOp::Negate,
        CXUnaryOperator_Not => UnaryOp::Complement,
        CXUnaryOperator_LNot => UnaryOp::Not,
        _ => UnaryOp::Plus,
    }
}

fn innermost<'n, 'tu>(node: &'n Node<'tu>) -> &'n Node<'tu> {
    node.wrapped().map_or(node, innermost)
}

fn constructs(value: &Node) -> bool {
    let inner = innermost(value);
    let is_constructor = || inner.cursor.referenced().is_some_and(|callee| callee.kind() == CXCursor_Constructor);
    matches!(inner.kind(), CXCursor_InitListExpr | CXCursor_CXXParenListInitExpr)
        || inner.kind() == CXCursor_CallExpr && is_constructor()
}

/// The object of a member expression, where it is written.
pub fn base_of<'n, 'tu>(node: &'n Node<'tu>) -> Option<&'n Node<'tu>> {
    let base =
        node.children.first().filter(|base| node.kind() == CXCursor_MemberRefExpr && base.cursor.is_expression())?;
    let starts_alike = base.run.as_ref().zip(node.run.as_ref()).is_none_or(|(base, whole)| base.start == whole.start);
    (starts_alike && !base.is_implicit()).then_some(base)
}

impl<'l, 'tu> Body<'l, '_, 'tu> {
    pub fn expr(&mut self, node: &'l Node<'tu>) -> Expr {
        if node.kind() == CXCursor_ParenExpr && node.children.len() == 1 {
            return self.expr(&node.children[0]);
        }
        let ty = self.unit.ty(node.cursor.ty());
        if let Some(designated) = self.designated(node) {
            return designated;
        }
        if let Some(inner) = node.wrapped() {
            let value = self.expr(inner);
            return self.convert(value, ty);
        }
        match self.expr_kind(node, ty) {
            Some(made) => self.finish(node.loc, ty, made),
            None => self.unusual(node),
        }
    }

    /// `.field = value`, for which libclang has no kind of cursor.
    fn designated(&mut self, node: &'l Node<'tu>) -> Option<Expr> {
        let start = node.run.as_ref().filter(|_| node.kind() == CXCursor_UnexposedExpr)?.start;
        if !self.text.is(start, ".") || !matches!(self.text.get(start + 2), "=" | "{") {
            return None;
        }
        let (field, value) = (self.text.get(start + 1).into(), self.expr(node.expressions().next_back()?));
        Some(self.make(node.loc, TypeId::UNKNOWN, ExprKind::Designated { field, value: value.into() }))
    }

    /// What the cursors do not expose, such as a fold or the type of a bit cast, the tokens still do.
    fn unusual(&mut self, node: &'l Node<'tu>) -> Expr {
        if let Some(read) = node.run.clone().and_then(|run| self.read_expression(run)) {
            return read;
        }
        let parts = node.expressions().map(|part| self.expr(part)).collect();
        self.lost(node.loc, node.run.clone(), parts)
    }

    fn folded(&mut self, node: &Node) -> ExprKind {
        match (node.cursor.evaluate(), node.run.clone()) {
            (Some(value), _) => constant(value),
            (None, Some(run)) if self.text.is(run.start, "sizeof") => self.size_of(run),
            (None, run) => ExprKind::Constant(run.map(|run| self.text.spell(run)).unwrap_or_default().into()),
        }
    }

    fn names_intrinsic(&self, node: &Node) -> bool {
        let is_site = |word: &str| Intrinsic::named(word).is_some() || Operation::named(word).is_some();
        node.run.clone().is_some_and(|mut run| run.any(|at| is_site(self.text.get(at))))
    }

    /// An intrinsic in `sizeof` must still compile, so it stays as the arm of a choice that no thread takes.
    fn unevaluated(&mut self, node: &Node, operand: &'l Node<'tu>, ty: TypeId) -> ExprKind {
        let [never, size] = [ExprKind::Int(0), self.folded(node)].map(|kind| self.make(node.loc, ty, kind));
        ExprKind::Conditional { cond: never.into(), then: self.expr(operand).into(), otherwise: size.into() }
    }

    fn cast(&mut self, node: &Node, value: &'l Node<'tu>) -> ExprKind {
        let to_reference = node.run.as_ref().zip(value.run.as_ref()).is_some_and(|(whole, operand)| {
            let closer = (whole.start..operand.start).rfind(|&at| matches!(self.text.get(at), ")" | ">"));
            closer.is_some_and(|closer| matches!(self.text.get(closer - 1), "&" | "&&"))
        });
        let volatile = is_volatile(node.cursor.ty()) && !is_volatile(value.unwrapped().cursor.ty());
        // The conversions round the operand are the cast's own.
        ExprKind::Cast { value: self.expr(innermost(value)).into(), implicit: false, to_reference, volatile }
    }

    fn expr_kind(&mut self, node: &'l Node<'tu>, ty: TypeId) -> Option<Made> {
        let operands: Vec<&Node> = node.expressions().collect();
        Some(Made::Kind(match (node.kind(), &operands[..]) {
            (CXCursor_UnaryExpr, [operand]) if self.names_intrinsic(operand) => self.unevaluated(node, operand, ty),
            (
                CXCursor_IntegerLiteral
                | CXCursor_FloatingLiteral
                | CXCursor_CharacterLiteral
                | CXCursor_CXXBoolLiteralExpr,
                _,
            )
            | (
                CXCursor_UnaryExpr
                | CXCursor_SizeOfPackExpr
                | CXCursor_ConceptSpecializationExpr
                | CXCursor_RequiresExpr,
                _,
            ) => self.folded(node),
            (CXCursor_CXXNullPtrLiteralExpr | CXCursor_GNUNullExpr, _) => ExprKind::Int(0),
            (CXCursor_StringLiteral, _) => ExprKind::Text,
            (CXCursor_CXXThisExpr, _) => return Some(Made::Operand(self.this(node.loc))),
            (CXCursor_DeclRefExpr, _) => self.name_expression(node)?,
            (CXCursor_MemberRefExpr, _) => return self.member(node),
            (CXCursor_CallExpr, _) => return self.call(node, ty),
            (CXCursor_ArraySubscriptExpr, [base, index]) => {
                ExprKind::Index { base: self.expr(base).into(), index: self.expr(index).into() }
            }
            (CXCursor_UnaryOperator, [operand]) => ExprKind::Unary(unary_operator(node), self.expr(operand).into()),
            (CXCursor_BinaryOperator | CXCursor_CompoundAssignOperator, [left, right]) => {
                let operator = Some(node.cursor.binary_operator()).filter(|operator| !operator.is_empty())?;
                operation(&operator, self.expr(left), self.expr(right))
            }
            (CXCursor_ConditionalOperator, [cond, then, otherwise]) => ExprKind::Conditional {
                cond: self.expr(cond).into(),
                then: self.expr(then).into(),
                otherwise: self.expr(otherwise).into(),
            },
            (CXCursor_CXXFunctionalCastExpr | CXCursor_CompoundLiteralExpr, [.., value]) if constructs(value) => {
                let built = self.expr(value);
                return Some(if matches!(built.kind, ExprKind::Construct { .. }) {
                    Made::Kind(built.kind)
                } else {
                    Made::Operand(built)
                });
            }
            (CXCursor_CStyleCastExpr | CXCursor_CXXStaticCastExpr..=CXCursor_CXXFunctionalCastExpr, [.., value]) => {
                self.cast(node, value)
            }
            (CXCursor_InitListExpr | CXCursor_CXXParenListInitExpr, _) => {
                let args = operands.iter().filter(|part| !part.is_implicit()).map(|part| self.expr(part)).collect();
                return Some(self.construction(ty, args));
            }
            (CXCursor_PackExpansionExpr, [pattern]) => return Some(Made::Operand(self.expr(pattern))),
            (CXCursor_LambdaExpr, _) => self.lambda(Some(node), node.run.as_ref()?.start)?.0,
            (CXCursor_StmtExpr, _) => ExprKind::Statements(self.stmt(node.children.first()?).into()),
            (CXCursor_UnexposedExpr, _) => constant(node.cursor.evaluate()?),
            _ => return None,
        }))
    }

    /// The value that a variable or field of type `ty` starts with.
    pub fn initializer(&mut self, node: &'l Node<'tu>, ty: TypeId) -> Expr {
        // In a template, braces have no type of their own either.
        let is_untyped_list = node.kind() == CXCursor_InitListExpr && node.cursor.ty().kind() == CXType_Void;
        if !node.is_argument_list() && !is_untyped_list {
            return self.expr(node);
        }
        let args = node.expressions().map(|part| self.expr(part)).collect();
        let made = self.construction(ty, args);
        self.finish(node.loc, ty, made)
    }

    /// The name that a node ends with.
    pub fn written_name(&self, node: &Node) -> Option<QualifiedName> {
        let run = node.run.clone()?;
        let start = base_of(node).and_then(|base| base.run.as_ref()).map_or(run.start, |base| base.end + 1);
        self.text.name(start, |_, end| end <= run.end)
    }

    /// The object of a member expression, and whether it is reached through a pointer.
    pub fn object_of(&mut self, node: &'l Node<'tu>) -> (Expr, bool) {
        let Some(base) = base_of(node) else { return (self.this(node.loc), true) };
        let is_arrow = base.run.as_ref().is_some_and(|run| self.text.is(run.end, "->"));
        (self.expr(base), is_arrow || base.cursor.ty().canonical().kind() == CXType_Pointer)
    }

    fn name_expression(&mut self, node: &'l Node<'tu>) -> Option<ExprKind> {
        Some(match substituted_function(node).or_else(|| node.cursor.referenced()) {
            Some(function) if function.is_function() => ExprKind::Function(self.callee(function, node.loc).0),
            Some(declaration) if declaration.kind() < CXCursor_TypeRef && declaration.kind() != CXCursor_FieldDecl => {
                self.reference(declaration, Some(node.cursor))
            }
            _ => self.name_value(&self.written_name(node)?).kind,
        })
    }

    fn member(&mut self, node: &'l Node<'tu>) -> Option<Made> {
        let field = match node.cursor.referenced() {
            Some(field) if field.kind() == CXCursor_FieldDecl => {
                if field.ty().declaration().is_some_and(|class| class.is_anonymous_record()) {
                    let (object, arrow) = self.object_of(node);
                    return Some(Made::Operand(if arrow { self.dereference(object) } else { object }));
                }
                field.spelling().into()
            }
            Some(value) if matches!(value.kind(), CXCursor_VarDecl | CXCursor_EnumConstantDecl) => {
                return Some(Made::Kind(self.reference(value, Some(node.cursor))));
            }
            _ => self.text.get(self.written_name(node)?.name).into(),
        };
        let (base, arrow) = self.object_of(node);
        Some(Made::Kind(ExprKind::Member { base: base.into(), field, arrow }))
    }
}

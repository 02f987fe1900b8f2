//! Calls, operators and constructions that clang resolved.

use clang_sys::*;

use super::body::{Body, Made, operation, prefix_operator};
use super::declarations::plain_name;
use super::expr::base_of;
use super::implicit::substituted_function;
use super::instances::Target;
use super::tree::Node;
use super::variables::constant;
use crate::builtins::{self, Meaning};
use crate::frontend::clang::Cursor;
use crate::frontend::launch;
use crate::frontend::text::QualifiedName;
use crate::ir::{Call, Callee, Expr, ExprKind, Notation, TypeId, UnaryOp};
use crate::source::Loc;

pub fn call(
    callee: Callee,
    (name_loc, notation): (Loc, Notation),
    object: Option<Expr>,
    args: Vec<Expr>,
    template_args: Vec<Option<Expr>>,
) -> Made {
    Made::Kind(ExprKind::Call(Box::new(Call { callee, name_loc, object, args, template_args, notation })))
}

/// The operator as the language has it for numbers and pointers.
fn plain_operator(operator: &str, operands: Vec<Expr>) -> Option<Made> {
    let mut operands = operands.into_iter();
    let first = operands.next()?;
    Some(Made::Kind(match (operator, operands.next()) {
        ("->", None) => return Some(Made::Operand(first)),
        (_, None) => ExprKind::Unary(prefix_operator(operator)?, first.into()),
        ("++", Some(_)) => ExprKind::Unary(UnaryOp::PostIncrement, first.into()),
        ("--", Some(_)) => ExprKind::Unary(UnaryOp::PostDecrement, first.into()),
        ("[]", Some(index)) => ExprKind::Index { base: first.into(), index: index.into() },
        (_, Some(second)) => operation(operator, first, second),
    }))
}

impl<'l, 'tu> Body<'l, '_, 'tu> {
    /// With the template arguments, where a pattern stands in for an instance.
    pub fn callee(&mut self, function: Cursor<'tu>, loc: Loc) -> (Callee, Vec<Option<Expr>>) {
        // A header for builds without CUDA may define the barriers as functions that do nothing.
        let name = plain_name(function);
        if name.starts_with("__syncthreads") && builtins::function(&name).is_some() {
            return (Callee::Builtin(name.into()), Vec::new());
        }
        match self.unit.target(function) {
            Target::Function(id, values) => {
                let argument = |value: Option<i64>| Some(self.make(loc, TypeId::UNKNOWN, ExprKind::Int(value?)));
                (Callee::Function(id), values.into_iter().map(argument).collect())
            }
            Target::Model => (Callee::Builtin(name.into()), Vec::new()),
            Target::NoBody { is_blank } => {
                if let Some(caller) = self.function {
                    self.unit.provenances[caller.0 as usize].calls_blank |= is_blank;
                }
                if !is_blank {
                    self.unit.import(function, loc, true);
                }
                // Clang may have lost the definition, or not matched it with this prototype.
                let mut candidates = self.unit.declarations.functions(&name).to_vec();
                candidates.retain(|other| other.cursor.is_none_or(Cursor::is_invalid));
                (self.unresolved(name.into(), candidates, loc), Vec::new())
            }
        }
    }

    fn exprs(&mut self, nodes: &[&'l Node<'tu>]) -> Vec<Expr> {
        nodes.iter().map(|node| self.expr(node)).collect()
    }

    pub fn call(&mut self, node: &'l Node<'tu>, ty: TypeId) -> Option<Made> {
        let Some(arguments) = node.cursor.arguments() else {
            let brackets = node.run.as_ref().map(|run| self.text.partner(run.end - 1)..run.end)?;
            let written: Vec<&Node> = node.expressions().filter(|part| part.starts_in(&brackets)).collect();
            let args = match written[..] {
                [list] if list.run == Some(brackets) => self.exprs(&list.expressions().collect::<Vec<_>>()),
                _ => self.exprs(&written),
            };
            return Some(self.construction(ty, args));
        };
        let referenced = node.cursor.referenced().filter(|function| function.is_function());
        let is_argument = |part: &&Node| arguments.iter().any(|argument| argument.id() == part.cursor.id());
        let (mut operands, others): (Vec<&Node>, Vec<&Node>) = node.expressions().partition(is_argument);
        operands.retain(|operand| !operand.is_implicit());
        if let Some(constructor) = referenced.filter(|function| function.kind() == CXCursor_Constructor) {
            return Some(self.constructor_call(constructor, &operands, ty, node.loc));
        }
        let Some(target) = others.first().map(|target| target.unwrapped()) else {
            // A copy that may be elided names no constructor.
            return Some(Made::Operand(self.expr(operands.first()?)));
        };
        if node.expressions().next().is_some_and(|first| is_argument(&first)) {
            return self.operator_call(target, referenced, &operands, node.loc);
        }
        let is_name = matches!(target.kind(), CXCursor_DeclRefExpr | CXCursor_MemberRefExpr);
        let named = substituted_function(target)
            .or_else(|| target.cursor.referenced().filter(|declaration| declaration.kind() < CXCursor_TypeRef));
        if !is_name || named.is_some_and(|declaration| !declaration.is_function()) {
            let (object, args) = (self.expr(target), self.exprs(&operands));
            return Some(self.object_call(object, args));
        }
        let has_object = target.kind() == CXCursor_MemberRefExpr && (named.is_some() || base_of(target).is_some());
        let object = has_object.then(|| match self.object_of(target) {
            (pointer, true) => self.dereference(pointer),
            (object, false) => object,
        });
        let (args, name) = (self.exprs(&operands), self.written_name(target));
        Some(match named {
            Some(function) => self.resolved_call(node, function, name, object, args),
            None => {
                let overloads = target.children.iter().find(|child| child.kind() == CXCursor_OverloadedDeclRef);
                self.named_call(&name?, &overloads.map(|set| set.cursor.overloads()).unwrap_or_default(), object, args)
            }
        })
    }

    fn resolved_call(
        &mut self,
        node: &Node,
        function: Cursor<'tu>,
        name: Option<QualifiedName>,
        object: Option<Expr>,
        mut args: Vec<Expr>,
    ) -> Made {
        let is_conversion = function.kind() == CXCursor_ConversionFunction;
        let is_constant = |arg: &Expr| matches!(arg.bare().kind, ExprKind::Int(_));
        let may_fold =
            args.iter().all(is_constant) && (object.is_none() || is_conversion && self.unit.is_model(function));
        if let Some(value) = may_fold.then(|| node.cursor.evaluate()).flatten() {
            return Made::Kind(constant(value));
        }
        let name = name.filter(|_| !is_conversion);
        let (name_loc, notation) = name.as_ref().map_or((node.loc, Notation::Unwritten), |name| self.notation(name));
        let (callee, mut template_args) = self.callee(function, name_loc);
        match (&callee, object) {
            (Callee::Builtin(_), Some(object)) if is_conversion => Made::Operand(object),
            (Callee::Builtin(name), None)
                if args.len() == 1 && builtins::function(name).is_some_and(|row| row.is(Meaning::SameObject)) =>
            {
                Made::Operand(args.remove(0))
            }
            (_, object) => {
                if let Some(written) =
                    name.and_then(|name| name.arguments).filter(|_| !matches!(callee, Callee::Function(_)))
                {
                    template_args = self.template_arguments(written);
                }
                if matches!(callee, Callee::Unresolved { .. }) {
                    self.mark_copies(function, &mut args);
                }
                call(callee, (name_loc, notation), object, args, template_args)
            }
        }
    }

    /// A conversion round a variable shows that a function with no body in sight cannot change it.
    fn mark_copies(&self, function: Cursor, args: &mut [Expr]) {
        for (arg, parameter) in args.iter_mut().zip(function.arguments().unwrap_or_default()) {
            let ty = parameter.ty().canonical();
            let is_shape = self.is_arithmetic(arg.ty) || launch::is_dim3(&self.unit.unit, arg.ty);
            if is_shape && (!ty.is_reference() || ty.pointee().is_const()) {
                arg.kind =
                    ExprKind::Cast { value: arg.clone().into(), implicit: true, to_reference: false, volatile: false };
            }
        }
    }

    fn operator_call(
        &mut self,
        target: &Node,
        function: Option<Cursor<'tu>>,
        operands: &[&'l Node<'tu>],
        loc: Loc,
    ) -> Option<Made> {
        let name =
            function.unwrap_or_else(|| target.children.first().map_or(target.cursor, |set| set.cursor)).spelling();
        let operator = name.strip_prefix("operator")?;
        let mut args = self.exprs(operands);
        let resolved =
            function.filter(|function| !function.is_defaulted()).map(|function| (function, self.callee(function, loc)));
        match resolved {
            Some((function, (callee, template_args))) if operator == "()" || !matches!(callee, Callee::Builtin(_)) => {
                let is_member = function.parent().is_some_and(Cursor::is_class);
                let object = (is_member && !args.is_empty()).then(|| args.remove(0));
                let notation = if matches!(operator, "()" | "[]") { Notation::Brackets } else { Notation::Operator };
                Some(call(callee, (loc, notation), object, args, template_args))
            }
            None if operator == "()" && !args.is_empty() => Some(self.object_call(args.remove(0), args)),
            _ => plain_operator(operator, args),
        }
    }

    /// Whether a node is the call of a default constructor that does nothing.
    pub fn is_trivial_default(&mut self, node: &Node<'tu>) -> bool {
        let constructor = node
            .cursor
            .referenced()
            .filter(|callee| node.kind() == CXCursor_CallExpr && callee.kind() == CXCursor_Constructor);
        let ty = self.unit.ty(node.cursor.ty());
        constructor.is_some_and(Cursor::is_defaulted)
            && node.children.is_empty()
            && node.run.as_ref().is_none_or(|run| run.len() == 1)
            && self.record(ty).is_none_or(|record| self.starting_values(record).is_empty())
    }

    fn constructor_call(&mut self, constructor: Cursor<'tu>, operands: &[&'l Node<'tu>], ty: TypeId, loc: Loc) -> Made {
        let mut args = self.exprs(operands);
        let copies = (constructor.is_copy_constructor() || constructor.is_move_constructor()) && args.len() == 1;
        match if constructor.is_defaulted() { None } else { Some(self.callee(constructor, loc).0) } {
            Some(Callee::Function(id)) => Made::Kind(ExprKind::Construct { constructor: Some(id), args }),
            _ if copies => Made::Operand(args.remove(0)),
            // The arguments of a constructor with no body in sight are not the fields.
            Some(callee @ Callee::Unresolved { .. }) => {
                call(callee, (loc, Notation::Unwritten), None, args, Vec::new())
            }
            _ => self.construction(ty, args),
        }
    }

    /// How a call by that name is written, and where.
    pub fn notation(&self, name: &QualifiedName) -> (Loc, Notation) {
        let notation = match name.run.len() {
            1 => Notation::Plain,
            _ => Notation::Qualified(self.text.spell_whole(name.run.clone()).into()),
        };
        (self.text.loc(name.name..name.name + 1), notation)
    }
}

//! What objects start with, and the functions that they run with no call that names them.

use super::{
    Expr, ExprKind, FunctionId, Node, Record, RecordId, Role, Stmt, StmtKind, Storage, Type, TypeId, Unit, VarId,
};

impl Unit {
    /// The value of a constant outside functions, unless it is a table or was lost.
    pub fn fixed_value(&self, constant: VarId) -> Option<&Expr> {
        let constant = &self[constant];
        let is_fixed = constant.is_const && matches!(constant.storage, Storage::Constant | Storage::Local);
        let value = constant.default.as_deref().filter(|value| !matches!(value.kind, ExprKind::Lost { .. }))?;
        (is_fixed && !matches!(self[constant.ty], Type::Array { .. })).then_some(value)
    }

    /// The class of an object, or of an array's elements.
    pub fn class_of(&self, ty: TypeId) -> Option<&Record> {
        Some(&self[self.class_id(ty)?])
    }

    fn class_id(&self, ty: TypeId) -> Option<RecordId> {
        match self[ty] {
            Type::Record(record) => Some(record),
            Type::Array { element, .. } => self.class_id(element),
            _ => None,
        }
    }

    /// The classes of the objects that a body makes, and those of their parts that have destructors.
    pub fn classes_made(&self, body: &Stmt) -> Vec<RecordId> {
        let mut classes = Vec::new();
        Node::Stmt(body).walk(&mut |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Decl(declarators), .. }) => {
                classes.extend(declarators.iter().filter_map(|declarator| self.class_id(self[declarator.var].ty)));
            }
            Node::Expr(Expr { kind: ExprKind::Construct { .. } | ExprKind::Call(_), ty, .. }) => {
                classes.extend(self.class_id(*ty));
            }
            _ => {}
        });
        classes.sort_unstable();
        classes.dedup();
        let mut next = 0;
        while let Some(&class) = classes.get(next) {
            for part in self[class].fields.iter().filter_map(|field| self.class_id(field.ty)) {
                if self[part].has_destructor && !classes.contains(&part) {
                    classes.push(part);
                }
            }
            next += 1;
        }
        classes
    }

    /// The destructors and virtual functions of the objects that a body makes.
    pub fn unnamed_callees(&self, body: &Stmt) -> impl Iterator<Item = FunctionId> {
        let methods = self.classes_made(body).into_iter().flat_map(|class| &self[class].methods).copied();
        methods.filter(|&method| self[method].role == Role::Destructor || self[method].is_virtual)
    }
}

//! Drops the host code, and what only it reaches.

use rustc_hash::FxHashSet;

use super::link::bodiless;
use super::{Lowered, Lowerer, Program};
use crate::builtins::{Builtin, Meaning};
use crate::frontend::bundle::Context;
use crate::frontend::launch::{self, is_launch};
use crate::ir::{
    Callee, Expr, ExprKind, Function, FunctionId, Length, Node, RecordId, Role, Space, Special, StmtKind, Storage,
    Type, Unit,
};
use crate::sema::graph::{CallGraph, callees_of, reachable};

/// Gives each function in an expression its new id.
fn renumber(expr: &mut Expr, new_ids: &[Option<FunctionId>]) {
    let callee = match &mut expr.kind {
        ExprKind::Call(call) => &mut call.callee,
        ExprKind::Function(callee) => callee,
        ExprKind::Lambda { function: id, .. } | ExprKind::Construct { constructor: Some(id), .. } => {
            match new_ids[id.0 as usize] {
                Some(new) => *id = new,
                None => expr.kind = ExprKind::Lost { parts: Vec::new(), names: Vec::new() },
            }
            return;
        }
        _ => return,
    };
    match callee {
        Callee::Function(id) => {
            *callee = new_ids[id.0 as usize]
                .map_or(Callee::Unresolved { name: "".into(), candidates: Vec::new() }, Callee::Function)
        }
        Callee::Unresolved { candidates, .. } => {
            *candidates = candidates.iter().filter_map(|id| new_ids[id.0 as usize]).collect()
        }
        Callee::Builtin(_) => {}
    }
}

impl Lowerer<'_, '_> {
    /// For the records from `first` on, which are this unit's.
    pub(super) fn list_methods(&mut self, first: usize) {
        let mut own = vec![Vec::new(); self.unit.records.len()];
        for (function, id) in self.unit.functions.iter().zip(0..) {
            function.owner.iter().for_each(|owner| own[owner.0 as usize].push(FunctionId(id)));
        }
        let patterns = Vec::from_iter((0..own.len()).map(|at| self.pattern_record(RecordId(at as u32))));
        for at in first..own.len() {
            let lineage = self.lineage(RecordId(at as u32)).into_iter();
            let classes = lineage.flat_map(|class| [Some(class), patterns[class.0 as usize]]).flatten();
            self.unit.records[at].methods = classes.flat_map(|class| &own[class.0 as usize]).copied().collect();
        }
    }
}

fn is_for_blocks(row: &Builtin) -> bool {
    row.intrinsic().is_some() || row.is(Meaning::ThisBlock)
}

impl Program {
    /// Whether a function that does not say where it runs can only run on the device.
    ///
    /// Host code is full of calls that are matched by name alone, so those count only if they lead to `cooperating` code.
    fn is_device_like(&self, at: usize, cooperating: &[bool]) -> bool {
        let (mut on_device, mut launches) = (false, false);
        let is_device_only =
            |id: &FunctionId| self.provenances[id.0 as usize].marked && self.unit[*id].space == Space::Device;
        Node::Stmt(&self.unit.functions[at].body).walk_exprs(&mut |expr| {
            launches |= is_launch(expr);
            on_device |= self.concerns_threads(expr);
            if let ExprKind::Call(call) = &expr.kind {
                let is_resolved = matches!(call.callee, Callee::Function(_));
                on_device |= expr.referenced().iter().any(|id| is_resolved || cooperating[id.0 as usize])
                    && expr.referenced().iter().all(is_device_only);
            }
        });
        on_device && !launches
    }

    fn concerns_threads(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Special(special) => *special != Special::WarpSize,
            ExprKind::Var(variable) => self.unit[*variable].storage == Storage::Shared,
            ExprKind::Call(call) => {
                matches!(call.callee, Callee::Builtin(_)) && self.unit.builtin(call).is_some_and(is_for_blocks)
            }
            _ => false,
        }
    }

    fn cooperates(&self, function: &Function) -> bool {
        let mut found = false;
        Node::Stmt(&function.body).walk(&mut |node| {
            found |= match node {
                Node::Stmt(stmt) => matches!(stmt.kind, StmtKind::Asm(_)),
                Node::Expr(&Expr { kind: ExprKind::Var(variable), .. }) if self.unit[variable].volatile => true,
                Node::Expr(Expr { kind: ExprKind::Cast { volatile: true, .. }, .. }) => true,
                Node::Expr(expr) => self.concerns_threads(expr),
            }
        });
        found
    }

    fn owned_functions(&self) -> Vec<bool> {
        let cooperating = CallGraph::of(&self.unit).leading_to(&self.unit, |function| self.cooperates(function));
        let mut owned: Vec<bool> = Vec::new();
        for (at, provenance) in self.provenances.iter().enumerate() {
            let outer = || {
                std::iter::successors(provenance.within, |outer| self.provenances[outer.0 as usize].within)
                    .map(|outer| outer.0 as usize)
            };
            let in_host_root = outer().any(|outer| self.provenances[outer].root) && !outer().any(|outer| owned[outer]);
            owned.push(
                (provenance.root || in_host_root)
                    && !provenance.linked
                    && (provenance.marked || provenance.has_sites || self.is_device_like(at, &cooperating)),
            );
        }
        owned
    }

    fn reached_from(&self, roots: Vec<FunctionId>) -> Vec<bool> {
        let unit = &self.unit;
        let mut implicit = vec![Vec::new(); unit.records.len()];
        for (function, id) in unit.functions.iter().zip(0..) {
            if matches!(function.role, Role::Constructor | Role::Destructor) || function.name.starts_with("operator") {
                function.owner.iter().for_each(|owner| implicit[owner.0 as usize].push(FunctionId(id)));
            }
        }
        // A template may call these on any object that it is given.
        let next = |id: FunctionId| {
            let mut callees = callees_of(unit, &unit[id]);
            let defaults = unit[id].params.iter().filter_map(|param| unit[*param].default.as_deref());
            for root in defaults.map(Node::Expr).chain([Node::Stmt(&unit[id].body)]) {
                root.walk_exprs(&mut |expr| {
                    if let (ExprKind::Construct { .. }, Type::Record(record)) = (&expr.kind, &unit[expr.ty]) {
                        callees.append(&mut implicit[record.0 as usize]);
                    }
                });
            }
            callees
        };
        let mut reached = vec![false; unit.functions.len()];
        reachable(roots, next).into_iter().for_each(|id| reached[id.0 as usize] = true);
        reached
    }

    /// Keeps the methods that are reached, and of a pattern's only those that no instance stands for.
    fn renumber_methods(&mut self, new_ids: &[Option<FunctionId>]) {
        let Unit { records, functions, .. } = &mut self.unit;
        for record in records {
            let kept = Vec::from_iter(record.methods.iter().filter_map(|method| new_ids[method.0 as usize]));
            let function = |id: &FunctionId| &functions[id.0 as usize];
            let is_replaced = |at: usize| {
                let this = function(&kept[at]);
                kept[..at].iter().map(function).any(|other| other.key == this.key && other.owner != this.owner)
            };
            record.methods = (0..kept.len()).filter(|&at| !is_replaced(at)).map(|at| kept[at]).collect();
        }
    }

    pub fn finish(mut self, context: &Context) -> Lowered {
        self.link();
        context.mentions.iter().for_each(|(launcher, mentions)| self.close(*launcher, mentions));
        let mut lowered = std::mem::take(&mut self.lowered);
        let (open, unseen) = launch::find(
            &mut self.unit,
            &self.provenances,
            &self.fixed_fields,
            &context.unwritten,
            &lowered.loose_names,
        );
        let owned = self.owned_functions();
        let roots = (0..owned.len() as u32).filter(|&at| owned[at as usize]).map(FunctionId);
        let reached = self.reached_from(roots.chain(self.unit.launches.iter().map(|launch| launch.kernel)).collect());
        let (mut new_ids, mut called) = (Vec::new(), FxHashSet::default());
        for (at, mut function) in std::mem::take(&mut self.unit.functions).into_iter().enumerate() {
            new_ids.push(reached[at].then_some(FunctionId(self.unit.functions.len() as u32)));
            if reached[at] {
                function.owned = owned[at];
                lowered.reached_blank |= self.provenances[at].calls_blank;
                if !self.imports.is_empty() {
                    Node::Stmt(&function.body)
                        .walk_exprs(&mut |expr| called.extend(bodiless(expr).map(|(_, loc)| loc)));
                }
                self.unit.macro_uses.append(&mut self.macro_uses[at]);
                self.unit.functions.push(function);
            } else if self.provenances[at].root && !self.provenances[at].linked {
                lowered.host_functions.push(function.span);
            }
        }
        for function in &mut self.unit.functions {
            function.body.visit_exprs_mut(&mut |expr| renumber(expr, &new_ids));
        }
        self.renumber_methods(&new_ids);
        let mut unit = self.unit;
        let lengths = unit.types.iter_mut().filter_map(|ty| {
            if let Type::Array { length: Length::Dependent(length), .. } = ty { Some(&mut **length) } else { None }
        });
        for expr in unit.variables.iter_mut().filter_map(|variable| variable.default.as_deref_mut()).chain(lengths) {
            expr.visit_mut(&mut |expr| renumber(expr, &new_ids));
        }
        for launch in &mut unit.launches {
            launch.kernel = new_ids[launch.kernel.0 as usize].unwrap_or(launch.kernel);
        }
        unit.macro_uses.sort_by_key(|used| (used.span, used.definition));
        unit.macro_uses.dedup_by_key(|used| (used.span, used.definition));
        called.extend(unseen.iter().map(|(_, loc)| *loc));
        self.imports.retain(|import| called.contains(&import.used_at));
        lowered.loose_names.extend(unseen.into_iter().map(|(name, loc)| (name, loc.span)));
        Lowered { unit, imports: self.imports, open, ..lowered }
    }
}

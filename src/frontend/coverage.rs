//! What one unit covers of the text, and where its IR is not to be trusted.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::links::definers;
use super::lower::{Import, Lowered};
use super::unanalyzed::Unanalyzed;
use crate::builtins::{self, Builtin};
use crate::ir::{
    Call, Callee, Expr, ExprKind, Function, Intrinsic, Name, Node, Operation, ParseError, Space, Stmt, StmtKind,
    Storage, Unit, VarId,
};
use crate::project::Project;
use crate::project::scan::Signs;
use crate::sema::graph::CallGraph;
use crate::source::{FileId, Loc, Span};

#[derive(Default)]
pub struct Coverage {
    pub entered: BTreeSet<FileId>,
    /// The files of the units that were linked to it.
    pub linked: BTreeSet<FileId>,
    pub inactive: Vec<Span>,
    /// The errors in the files that the unit owns.
    pub errors: Vec<ParseError>,
    /// The scanned sites that are in the IR.
    pub seen: Vec<(FileId, u32)>,
    /// The uses of macros in functions that parsed.
    pub discarded: Vec<Span>,
    pub lowered: Vec<Span>,
    /// The functions whose callers matter to a fix, with their files.
    pub functions: BTreeSet<(Name, FileId)>,
    pub loose_names: Vec<(Name, Span)>,
    pub doubts: Vec<Unanalyzed>,
}

fn is_site(expr: &Expr) -> bool {
    let ExprKind::Call(call) = &expr.kind else { return false };
    let Callee::Builtin(name) = &call.callee else { return false };
    let of_group = builtins::of_group(name).and_then(Builtin::intrinsic);
    Intrinsic::named(name).is_some() || of_group.is_some_and(|site| site.operation == Operation::Sync)
}

/// For each function, whether it or one that it calls holds a site.
fn reaching_sites(unit: &Unit) -> Vec<bool> {
    CallGraph::of(unit).leading_to(unit, |function| {
        let mut found = false;
        Node::Stmt(&function.body).walk_exprs(&mut |expr| found |= is_site(expr));
        found
    })
}

/// Follows the names that nothing declares into the conditions of one function.
struct Unknowns<'u> {
    names: &'u FxHashMap<Loc, &'u Name>,
    reaches_site: &'u [bool],
    tainted: FxHashMap<VarId, &'u Name>,
    /// A jump that has been passed depends on this name.
    after_jump: Option<&'u Name>,
    doubts: &'u mut Vec<Unanalyzed>,
}

impl<'u> Unknowns<'u> {
    fn source(&self, expr: &Expr) -> Option<&'u Name> {
        let mut found = None;
        Node::Expr(expr).walk_exprs(&mut |part| {
            found = found.or_else(|| match &part.kind {
                ExprKind::Var(variable) => self.tainted.get(variable).copied(),
                ExprKind::Call(call) => self.names.get(&call.name_loc).copied(),
                ExprKind::Constant(_) => self.names.get(&part.loc).copied(),
                _ => None,
            });
        });
        found
    }

    /// As `tensor(i, j)` is, where an undeclared function made the tensor. Every `operator()` in the unit is its
    /// candidate, and none of them is meant.
    fn is_of_unknown_object(&self, call: &Call) -> bool {
        matches!(&call.callee, Callee::Unresolved { name, .. } if &**name == "operator()")
            && call.object.as_ref().is_some_and(|object| self.source(object).is_some())
    }

    fn visit(&mut self, node: Node, mut guard: Option<&'u Name>) {
        match node {
            Node::Stmt(Stmt { kind: StmtKind::Decl(declarators), .. }) => {
                for declarator in declarators {
                    let source = declarator.init.as_ref().and_then(|init| self.source(init));
                    self.tainted.extend(source.map(|name| (declarator.var, name)));
                }
            }
            // All threads take the same arm of an `if constexpr`, and the analysis runs both.
            Node::Stmt(Stmt { kind: StmtKind::If { constant: true, .. }, .. }) => {}
            Node::Stmt(Stmt { kind: StmtKind::If { cond, .. } | StmtKind::Switch { value: cond, .. }, .. }) => {
                guard = guard.or(self.source(cond))
            }
            Node::Stmt(Stmt { kind: StmtKind::Loop(looped), .. }) => {
                looped.init.iter().for_each(|init| self.visit(Node::Stmt(init), guard));
                guard = guard.or(looped.cond.as_ref().and_then(|cond| self.source(cond)));
            }
            Node::Stmt(Stmt { kind: StmtKind::Return(_) | StmtKind::Goto(_), .. }) => {
                self.after_jump = self.after_jump.or(guard)
            }
            Node::Expr(Expr { kind: ExprKind::Assign { target, value, .. }, .. }) => {
                if let (ExprKind::Var(variable), Some(name)) = (&target.kind, self.source(value)) {
                    self.tainted.insert(*variable, name);
                }
            }
            Node::Expr(site @ Expr { kind: ExprKind::Call(call), .. })
                if is_site(site)
                    || !self.is_of_unknown_object(call)
                        && site.referenced().iter().any(|callee| self.reaches_site[callee.0 as usize]) =>
            {
                self.doubts.extend(guard.or(self.after_jump).map(|name| Unanalyzed {
                    span: call.name_loc.span,
                    kind: "parse-error",
                    reason: format!("who gets here depends on `{name}`, which no header in the tree declares"),
                }));
            }
            _ => {}
        }
        node.children(&mut |child| self.visit(child, guard));
    }
}

/// The calls of functions that cooperate, whose definitions are in the tree and could not be linked.
fn unlinked(project: &Project, imports: &[Import]) -> Vec<Unanalyzed> {
    let mut verdicts = FxHashMap::default();
    let mut matters = |import: &Import| {
        *verdicts.entry((import.name.clone(), import.class.clone(), import.declared_in)).or_insert_with(|| {
            let mut found = definers(project, import);
            found.retain(|id| !project.item(*id).signs.any(Signs::KERNEL));
            project.may_lead_to(found, Signs::SITE | Signs::SHARED | Signs::VOLATILE)
        })
    };
    let gap = |import: &Import| Unanalyzed {
        span: import.used_at.span,
        kind: "unlinked",
        reason: format!("`{}` is defined in another unit, and this call could not be followed there", import.name),
    };
    imports.iter().filter(|import| matters(import)).map(gap).collect()
}

impl Coverage {
    pub fn of(project: &Project, owned: &[FileId], lowered: &Lowered) -> Coverage {
        let unit = &lowered.unit;
        let mut coverage = Coverage {
            entered: lowered.entered.clone(),
            linked: lowered.linked.clone(),
            inactive: unit.inactive.clone(),
            errors: unit.errors.iter().filter(|error| owned.contains(&error.span.file)).cloned().collect(),
            lowered: unit
                .functions
                .iter()
                .map(|function| function.span)
                .chain(lowered.host_functions.iter().copied())
                .collect(),
            loose_names: lowered.loose_names.clone(),
            doubts: unlinked(project, &lowered.imports),
            ..Coverage::default()
        };
        let names: FxHashMap<Loc, &Name> = lowered.unknown_names.iter().map(|(loc, name)| (*loc, name)).collect();
        let reaches_site = if names.is_empty() { Vec::new() } else { reaching_sites(unit) };
        let mut whole = FxHashSet::default();
        for function in &unit.functions {
            if coverage.note(project, unit, function) {
                whole.insert(function.span);
            }
            if function.damaged && !names.is_empty() {
                Unknowns {
                    names: &names,
                    reaches_site: &reaches_site,
                    tainted: FxHashMap::default(),
                    after_jump: None,
                    doubts: &mut coverage.doubts,
                }
                .visit(Node::Stmt(&function.body), None);
            }
        }
        let mut whole: Vec<Span> = whole.into_iter().collect();
        whole.sort_unstable();
        let in_whole = |span: &Span| {
            whole[..whole.partition_point(|function| function <= span)]
                .iter()
                .rev()
                .take(8)
                .any(|function| function.contains(*span))
        };
        for used in unit.macro_uses.iter().map(|used| used.span).filter(in_whole) {
            // A project's macro may have the name of an intrinsic.
            coverage.see(project, Span { end: used.start + 1, ..used });
            if coverage.discarded.last().is_none_or(|outer| !outer.contains(used)) {
                coverage.discarded.push(used);
            }
        }
        coverage.seen.sort_unstable();
        coverage.seen.dedup();
        coverage
    }

    fn see(&mut self, project: &Project, span: Span) {
        if project.sources.get(span.file).is_some() && span.start < span.end {
            self.seen.extend(project.sites_in(span).iter().map(|site| (span.file, site.start)));
        }
    }

    /// Whether nothing of the function is lost.
    fn note(&mut self, project: &Project, unit: &Unit, function: &Function) -> bool {
        let (mut lost, mut shares_memory, mut has_site) = (None, false, false);
        let is_shared = |variable: &VarId| unit[*variable].storage == Storage::Shared || unit[*variable].volatile;
        Node::Stmt(&function.body).walk(&mut |node| match node {
            Node::Stmt(Stmt { kind: StmtKind::Asm(asm), loc }) => {
                asm.literals.iter().chain([&loc.span]).for_each(|span| self.see(project, *span))
            }
            Node::Stmt(Stmt { kind: StmtKind::Lost(names), loc })
            | Node::Expr(Expr { kind: ExprKind::Lost { names, .. }, loc, .. }) => {
                lost = lost.or(Some(loc.span));
                shares_memory |= names.iter().any(is_shared);
            }
            Node::Stmt(_) => {}
            Node::Expr(expr) => match &expr.kind {
                ExprKind::Var(variable) => shares_memory |= is_shared(variable),
                ExprKind::Call(call) => {
                    has_site |= is_site(expr);
                    let name = call.name_loc.in_macro.unwrap_or(call.name_loc.span);
                    self.see(project, Span { end: name.start + 1, ..name });
                    if let (Callee::Unresolved { name, .. }, []) = (&call.callee, expr.referenced()) {
                        self.loose_names.push((name.clone(), expr.loc.span));
                    }
                }
                ExprKind::Function(_) => {
                    let named =
                        expr.referenced().iter().map(|id| &unit[*id]).filter(|named| named.space != Space::Kernel);
                    self.loose_names.extend(named.map(|named| (named.name.clone(), expr.loc.span)));
                }
                _ => {}
            },
        });
        if !function.name.starts_with("operator") && project.sources.get(function.span.file).is_some() {
            self.functions.insert((function.name.clone(), function.span.file));
        }
        self.doubts.extend(lost.filter(|_| shares_memory || has_site).map(|span| Unanalyzed {
            span,
            kind: "parse-error",
            reason: format!("this code in `{}` was not understood, or is nested too deep", function.name),
        }));
        lost.is_none()
    }
}

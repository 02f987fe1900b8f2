//! Which code the runs of a unit have judged. The rest must not count as analysed.
//!
//! A run judges a site when it reaches it, or when it runs the site's function and no thread gets there.
//!
//! ```cuda
//! if (false) __syncthreads();                       // judged: no thread gets there
//! for_each(range, [&](int i) { __syncthreads(); }); // missed, if `for_each` has no body in sight
//! ```

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::Facts;
use super::survey::Survey;
use crate::ir::{Expr, ExprKind, Function, FunctionId, Node, Role, StmtKind, Unit, VarId};
use crate::source::Loc;

/// A place is a site, or the key of a function that cooperates without a site of its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Judged {
    pub done: BTreeSet<Loc>,
    /// With the cause. Another unit may have judged them.
    pub missed: BTreeMap<Loc, String>,
}

struct Runs<'a> {
    unit: &'a Unit,
    survey: &'a Survey,
    /// The statements and calls that some thread reached.
    reached: FxHashSet<Loc>,
    /// The keys of the functions that a run could not follow to the end.
    incomplete: FxHashSet<Loc>,
}

impl Judged {
    pub(super) fn of<'a>(unit: &Unit, survey: &Survey, all: impl Iterator<Item = &'a Facts>) -> Judged {
        let mut runs = Runs { unit, survey, reached: FxHashSet::default(), incomplete: FxHashSet::default() };
        for facts in all {
            runs.reached.extend(facts.control.keys());
            runs.incomplete.extend(facts.functions.iter().filter(|(_, it)| it.incomplete).map(|(key, _)| *key));
        }
        let mut judged = Judged::default();
        let mut lambdas_in_use = None;
        for (function, id) in unit.functions.iter().zip((0..).map(FunctionId)) {
            if !survey[id].uses.synchronises() {
                continue;
            }
            if runs.reached.contains(&function.body.loc) {
                judged.note_run(&runs, id);
            } else if function.role == Role::Lambda {
                if lambdas_in_use.get_or_insert_with(|| runs.lambdas_in_use()).contains(&id) {
                    judged.miss(&runs, id, "the code that calls this lambda is not in sight".to_owned());
                }
            } else if function.owned && !survey[id].sites.is_empty() {
                judged.miss(&runs, id, format!("the analysis did not get to `{}`", function.name));
            }
        }
        judged.missed.retain(|place, _| !judged.done.contains(place));
        judged
    }

    fn note_run(&mut self, runs: &Runs, id: FunctionId) {
        let function = &runs.unit[id];
        self.done.insert(function.key);
        for site in &runs.survey[id].sites {
            if runs.reached.contains(&site.loc) || !runs.may_have_passed_over_code(id) {
                self.done.insert(site.loc);
            } else {
                let reason = format!("a `goto` or a recursion in `{}` was not followed this far", function.name);
                self.missed.insert(site.loc, reason);
            }
        }
    }

    fn miss(&mut self, runs: &Runs, id: FunctionId, reason: String) {
        let sites = &runs.survey[id].sites;
        if sites.is_empty() {
            self.missed.insert(runs.unit[id].key, reason.clone());
        }
        self.missed.extend(sites.iter().map(|site| (site.loc, reason.clone())));
    }
}

impl Runs<'_> {
    fn may_have_passed_over_code(&self, id: FunctionId) -> bool {
        let function = &self.unit[id];
        let calls_it = |caller: FunctionId| self.survey.graph.callees(caller).any(|callee| callee == id);
        self.incomplete.contains(&function.key)
            && (has_goto(function) || self.survey.closure(id).into_iter().any(calls_it))
    }

    /// The lambdas that a statement which ran hands on, and those inside them. No thread can call the others.
    fn lambdas_in_use(&self) -> FxHashSet<FunctionId> {
        let mut uses = LambdaUses::default();
        for function in &self.unit.functions {
            uses.visit(self, Node::Stmt(&function.body), false);
        }
        let mut pending = uses.lambdas;
        pending.extend(uses.held.iter().filter(|(var, _)| uses.variables.contains(var)).map(|(_, lambda)| *lambda));
        let mut in_use = FxHashSet::default();
        while let Some(lambda) = pending.pop() {
            if in_use.insert(lambda) && !self.reached.contains(&self.unit[lambda].body.loc) {
                let inner = self.survey.graph.callees(lambda).filter(|&it| self.unit[it].role == Role::Lambda);
                pending.extend(inner);
            }
        }
        in_use
    }
}

/// What the statements that ran name.
#[derive(Default)]
struct LambdaUses {
    lambdas: Vec<FunctionId>,
    variables: FxHashSet<VarId>,
    /// Lambdas that only initialise a variable, and so are in use if it is.
    held: Vec<(VarId, FunctionId)>,
}

impl LambdaUses {
    fn visit(&mut self, runs: &Runs, node: Node, mut has_run: bool) {
        match node {
            Node::Stmt(stmt) => {
                has_run = runs.reached.contains(&stmt.loc);
                if let StmtKind::Decl(declarators) = &stmt.kind
                    && let [only] = &declarators[..]
                    && let Some(ExprKind::Lambda { function: lambda, .. }) =
                        only.init.as_ref().map(|init| &init.bare().kind)
                {
                    return self.held.push((only.var, *lambda));
                }
            }
            Node::Expr(Expr { kind: ExprKind::Lambda { function: lambda, .. }, .. }) if has_run => {
                self.lambdas.push(*lambda)
            }
            Node::Expr(Expr { kind: ExprKind::Var(var), .. }) if has_run => self.variables.extend([*var]),
            Node::Expr(Expr { kind: ExprKind::Lost { names, .. }, .. }) if has_run => self.variables.extend(names),
            Node::Expr(_) => {}
        }
        node.children(&mut |child| self.visit(runs, child, has_run));
    }
}

fn has_goto(function: &Function) -> bool {
    let mut found = false;
    Node::Stmt(&function.body).walk(&mut |node| {
        found |= matches!(node, Node::Stmt(stmt) if matches!(stmt.kind, StmtKind::Goto(_)));
    });
    found
}

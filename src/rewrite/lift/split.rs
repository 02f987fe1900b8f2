//! Splits a branch round the sites in it: `if (c) { a; sync; b; }` becomes `if (c) a; sync; if (c) b;`.

use super::hoist::{Names, Piece, hoist};
use super::switch::to_branches;
use crate::analysis::Uniformity;
use crate::ir::{Stmt, StmtKind};
use crate::rewrite::draft::Draft;
use crate::rewrite::syntax::{self, Body, If, Kind, Lexed, Node, Precedence, Test, Text, empty_at, text, words};
use crate::rewrite::{Attempt, Refusal};
use crate::source::Span;

/// What a split does with one statement.
pub enum Part<'a> {
    /// It stays under the guard.
    Guarded(Node<'a>),
    /// It is lifted out whole.
    Site(Node<'a>),
    /// It is split in its turn.
    Open(Node<'a>),
    /// These are looked at in its place.
    Replaced(Vec<Node<'a>>),
}

pub trait Sites<'a> {
    fn sort(&mut self, draft: &mut Draft<'a>, node: Node<'a>) -> Attempt<Part<'a>>;

    /// Whether a site does more than wait.
    fn needs_guard(&self, draft: &Draft<'a>, site: &Node<'a>) -> bool;

    /// Whether the sites of two arms stand for each other, as barriers do, or come one after the other.
    fn pairs(&self) -> bool;

    /// One site for two that threads in different arms meet at.
    fn merge(
        &mut self,
        draft: &mut Draft<'a>,
        test: &Test<'a>,
        then: Site<'a>,
        otherwise: Site<'a>,
    ) -> Attempt<Site<'a>>;
}

pub struct Site<'a> {
    pub node: Node<'a>,
    /// The threads that used to run it.
    pub guard: Test<'a>,
    pub agree: Uniformity,
}

/// Runs of statements, with a site between each two.
pub struct Split<'a> {
    pub runs: Vec<Vec<Node<'a>>>,
    pub sites: Vec<Site<'a>>,
}

impl<'a> Split<'a> {
    fn empty() -> Self {
        Self { runs: vec![Vec::new()], sites: Vec::new() }
    }

    fn push(&mut self, nodes: impl IntoIterator<Item = Node<'a>>) {
        self.runs.last_mut().expect("a split starts with one run").extend(nodes);
    }

    fn push_site(&mut self, site: Site<'a>) {
        self.sites.push(site);
        self.runs.push(Vec::new());
    }

    fn append(&mut self, other: Self) {
        let mut runs = other.runs.into_iter();
        self.push(runs.next().unwrap_or_default());
        self.runs.extend(runs);
        self.sites.extend(other.sites);
    }

    /// The statements in order, with each site as `realise` makes it.
    pub fn flatten(self, mut realise: impl FnMut(Site<'a>) -> Attempt<Vec<Node<'a>>>) -> Attempt<Vec<Node<'a>>> {
        let (mut nodes, mut sites) = (Vec::new(), self.sites.into_iter());
        for run in self.runs {
            nodes.extend(run);
            if let Some(site) = sites.next() {
                nodes.extend(realise(site)?);
            }
        }
        Ok(nodes)
    }
}

/// Splits an `if`, a `switch` or a block.
pub fn split<'a>(draft: &mut Draft<'a>, mut node: Node<'a>, sites: &mut dyn Sites<'a>) -> Attempt<Split<'a>> {
    node = without_init(draft, node);
    let shell = Node { kind: Kind::Block(Body::default()), original: None, ..node };
    let mut result = match std::mem::replace(&mut node.kind, shell.kind.clone()) {
        Kind::If(branch) => split_branch(draft, &shell, *branch, sites)?,
        Kind::Switch(switch) => {
            let nodes = to_branches(draft, &shell, *switch)?;
            split_list(draft, nodes, sites)?
        }
        Kind::Block(mut body) if body.beyond.is_some() => split_list(draft, std::mem::take(&mut body.nodes), sites)?,
        Kind::Block(mut body) => {
            let (pieces, lifted) = split_body(draft, &mut body, sites)?;
            let last = pieces.len() - 1;
            let run = |(index, piece): (usize, Piece<'a>)| {
                let Piece { mut hoisted, guarded, .. } = piece;
                if guarded.iter().any(Node::declares) {
                    hoisted.push(later_piece(&shell, Kind::Block(body.piece(guarded, index == 0, index == last))));
                } else {
                    hoisted.extend(guarded);
                }
                hoisted
            };
            Split { runs: pieces.into_iter().enumerate().map(run).collect(), sites: lifted }
        }
        _ => return Err(Refusal::macro_in_the_way()),
    };
    let first = result.runs[0].first_mut().or(result.sites.first_mut().map(|site| &mut site.node));
    if let Some(first) = first.filter(|_| !draft.speller.sources.bytes(shell.lead).is_empty()) {
        let own_comments = draft.comments_of(first);
        if own_comments.is_none() {
            (first.lead, first.trail) = (shell.lead, empty_at(shell.lead));
        } else if let Some(comments) = draft.comments_of(&Node { trail: empty_at(shell.lead), ..shell.clone() }) {
            result.runs[0].insert(0, comments);
        }
    }
    result.push(draft.comments_of(&Node { lead: empty_at(shell.lead), ..shell }));
    Ok(result)
}

/// `if (int n = f()) ...` as `{ int n = f(); if (n) ... }`, whose test can be repeated.
pub fn without_init<'a>(draft: &mut Draft<'a>, mut node: Node<'a>) -> Node<'a> {
    let Kind::If(branch) = &mut node.kind else { return node };
    let Some(init @ Stmt { kind: StmtKind::Decl(all), .. }) = branch.init else { return node };
    let Some(text) = draft.speller.declaration(init).filter(|_| init.loc.in_macro.is_none()) else { return node };
    let is_tested = !draft.speller.sources.bytes(init.loc.span).ends_with(b";");
    let mut nodes =
        vec![Node { control: node.control, ..Node::new(Kind::Simple { text, stmt: Some(init) }, node.span) }];
    if let (true, [tested]) = (is_tested, &all[..]) {
        let (name, flag) = draft.flag("taken", text![draft.unit[tested.var].loc.span], true, node.span);
        nodes.push(flag);
        branch.test = Test::Flag(name);
    }
    (branch.head, branch.rigid, branch.init) = (None, false, None);
    let block = Node::new(Kind::Block(Body::default()), node.span).replacing(&node);
    nodes.push(Node { lead: empty_at(node.span), trail: empty_at(node.span), original: None, ..node });
    Node { kind: Kind::Block(Body::of(nodes)), ..block }
}

fn later_piece<'a>(shell: &Node<'a>, kind: Kind<'a>) -> Node<'a> {
    Node { span: shell.span, control: shell.control, home: shell.home, ..Node::new(kind, shell.span) }
}

fn split_list<'a>(draft: &mut Draft<'a>, mut pending: Vec<Node<'a>>, sites: &mut dyn Sites<'a>) -> Attempt<Split<'a>> {
    let mut result = Split::empty();
    pending.reverse();
    while let Some(mut node) = pending.pop() {
        if let [.., close, only] = &pending[..]
            && let Some(joined) = conditional_statement(draft, [&node, only, close])
                .filter(|it| !sites.needs_guard(draft, it) && sites.pairs())
        {
            node = joined;
            pending.truncate(pending.len() - 2);
        }
        match sites.sort(draft, node)? {
            Part::Guarded(node) => result.push([node]),
            Part::Site(node) => result.push_site(Site { node, guard: Test::TRUE, agree: Uniformity::Block }),
            Part::Open(node) => result.append(split(draft, node, sites)?),
            Part::Replaced(nodes) => pending.extend(nodes.into_iter().rev()),
        }
    }
    Ok(result)
}

/// `#if`, one statement and `#endif` as one statement, so that a barrier takes its conditional along.
fn conditional_statement<'a>(draft: &Draft<'a>, [open, only, close]: [&Node<'a>; 3]) -> Option<Node<'a>> {
    let is_bare = |node: &Node, change| {
        matches!(node.kind, Kind::Directives { depth, .. } if depth == change)
            && draft.speller.sources.tokens(node.span).next().is_none()
    };
    let Kind::Simple { stmt: Some(stmt), .. } = only.kind else { return None };
    let span = Span { end: close.span.end, ..open.span };
    let kind = Kind::Simple { text: text![span, syntax::Piece::Holds(stmt)], stmt: Some(stmt) };
    (is_bare(open, 1) && is_bare(close, -1)).then(|| Node {
        kind,
        span,
        trail: close.trail,
        original: None,
        ..open.clone()
    })
}

fn split_body<'a>(
    draft: &mut Draft<'a>,
    body: &mut Body<'a>,
    sites: &mut dyn Sites<'a>,
) -> Attempt<(Vec<Piece<'a>>, Vec<Site<'a>>)> {
    let Split { runs, sites } = split_list(draft, std::mem::take(&mut body.nodes), sites)?;
    let beyond = body.beyond.map(|beyond| draft.speller.sources.bytes(beyond));
    let mut needed: Names = beyond.into_iter().flat_map(words).map(<[u8]>::to_vec).collect();
    for (var, usage) in &draft.effects.variables {
        if body.beyond.is_some_and(|beyond| usage.mentions.iter().any(|mention| beyond.contains(mention.loc.span))) {
            needed.insert(draft.unit[*var].name.as_bytes().to_vec());
        }
    }
    let mut pieces = Vec::new();
    for (index, run) in runs.into_iter().enumerate().rev() {
        if !sites.is_empty() {
            check_whole(&run)?;
        }
        if let Some(site) = sites.get(index) {
            draft.mentions(&site.node, &mut needed);
            draft.speller.mentions(&site.guard.text(&draft.speller, Precedence::Comma), &mut needed);
        }
        // A declaration that a macro makes may have to be hoisted.
        let run =
            run.into_iter().flat_map(|node| if node.declares() { node.without_macro() } else { vec![node] }).collect();
        pieces.insert(0, hoist(draft, run, &mut needed, index < sites.len() || body.beyond.is_some())?);
    }
    Ok((pieces, sites))
}

/// A run gets braces of its own, which must match in every configuration and have no jump into them.
pub fn check_whole(run: &[Node]) -> Attempt<()> {
    let mut open = 0;
    let mut is_whole = true;
    for node in run {
        if let Kind::Directives { depth, lowest, .. } = node.kind {
            is_whole &= open + lowest >= 0;
            open += depth;
        }
        if matches!(node.kind, Kind::Label(_)) {
            return Err(Refusal::new("a label stands in code that must be split", "replace the `goto` by a flag"));
        }
    }
    if is_whole && open == 0 {
        return Ok(());
    }
    Err(Refusal::new(
        "a preprocessor conditional starts or ends inside code that must be split",
        "make the same change by hand in each of its branches",
    ))
}

fn split_branch<'a>(
    draft: &mut Draft<'a>,
    shell: &Node<'a>,
    mut branch: If<'a>,
    sites: &mut dyn Sites<'a>,
) -> Attempt<Split<'a>> {
    if branch.rigid {
        return Err(Refusal::new(
            "the `if` round the sync declares a variable or is `constexpr`, so that it cannot be split",
            "declare the variable before the `if`",
        ));
    }
    let (then, mut lifted) = split_body(draft, &mut branch.then, sites)?;
    let (otherwise, mut others) = match &mut branch.otherwise {
        Some(otherwise) => split_body(draft, otherwise, sites)?,
        None => (vec![Piece::default()], Vec::new()),
    };
    let mut result = Split::empty();
    let pairs = sites.pairs() && branch.agree < Uniformity::Block;
    // An arm with no barrier used to run before the others were let through. Lanes run one arm after the other.
    let offset = if pairs { 0 } else { lifted.len() };
    let works = |pieces: &[Piece], from: usize| pieces.iter().skip(from).any(|piece| !piece.guarded.is_empty());
    let tested_later = works(&then, 1) || works(&otherwise, usize::from(offset == 0));
    let tested_first = works(&then, 0) || works(&otherwise, 0);
    let is_pure = branch.test.exprs().into_iter().all(|expr| draft.effects.is_pure(expr));
    if tested_later
        || !(tested_first || is_pure)
        || lifted.iter().chain(&others).any(|site| sites.needs_guard(draft, &site.node))
    {
        let (test, flag) = draft.repeatable(branch.test.clone(), shell.span);
        branch.head = branch.head.filter(|_| flag.is_none());
        branch.test = test;
        result.push(flag);
    }
    for (arm, test) in [(&mut lifted, branch.test.clone()), (&mut others, branch.test.clone().negated())] {
        for site in arm.iter_mut().filter(|site| sites.needs_guard(draft, &site.node)) {
            (site.guard, site.agree) = (test.clone().and(site.guard.clone()), site.agree.min(branch.agree));
        }
    }
    if pairs && !lifted.is_empty() && !others.is_empty() {
        if lifted.len() != others.len() {
            return Err(Refusal::new(
                "the arms of the branch have different numbers of barriers",
                "decide which barriers belong together, and write each pair once, outside the branch",
            ));
        }
        let merged =
            lifted.into_iter().zip(others).map(|(then, otherwise)| sites.merge(draft, &branch.test, then, otherwise));
        lifted = merged.collect::<Attempt<_>>()?;
    } else {
        lifted.extend(others);
    }
    let lasts = (then.len() - 1, otherwise.len() - 1 + offset);
    let mut then = then.into_iter();
    let mut otherwise = std::iter::repeat_with(Piece::default).take(offset).chain(otherwise);
    let mut lifted = lifted.into_iter();
    for index in 0.. {
        let (then, otherwise) = (then.next().unwrap_or_default(), otherwise.next().unwrap_or_default());
        let ends = [(index == 0, index == lasts.0), (index == offset, index == lasts.1)];
        result.push(rejoin(draft, shell, &branch, [then, otherwise], ends));
        let Some(site) = lifted.next() else { break };
        result.push_site(site);
    }
    Ok(result)
}

/// One piece of each arm under the branch's test. `ends` says which are the first and last of their arms.
fn rejoin<'a>(
    draft: &Draft<'a>,
    shell: &Node<'a>,
    branch: &If<'a>,
    [then, otherwise]: [Piece<'a>; 2],
    ends: [(bool, bool); 2],
) -> Vec<Node<'a>> {
    let mut nodes = then.hoisted;
    if let (Some(value), Some(Node { kind: Kind::Local(local), .. }), []) =
        (then.sole_value, nodes.last_mut(), &otherwise.guarded[..])
        && let Some(value) = guarded_value(draft, &branch.test, value, &local.ty.zero())
        && !draft.has_comment(&then.guarded[0])
    {
        (local.value, local.movable) = (Some(value), false);
        nodes.extend(otherwise.hoisted);
        return nodes;
    }
    nodes.extend(otherwise.hoisted);
    let piece = |body: &Body<'a>, nodes: Vec<Node<'a>>, (first, last)| {
        (!nodes.is_empty()).then(|| body.piece(nodes, first, last))
    };
    let then = piece(&branch.then, then.guarded, ends[0]);
    let otherwise = branch.otherwise.as_ref().and_then(|body| piece(body, otherwise.guarded, ends[1]));
    let (test, head, then, otherwise) = match (then, otherwise) {
        (None, None) => return nodes,
        (Some(then), otherwise) => (branch.test.clone(), branch.head.clone(), then, otherwise),
        (None, Some(otherwise)) => (branch.test.clone().negated(), None, otherwise, None),
    };
    let joined = If {
        test,
        head,
        then,
        otherwise,
        rigid: false,
        init: None,
        agree: branch.agree,
        before_else: branch.before_else,
    };
    nodes.push(later_piece(shell, Kind::If(Box::new(joined))));
    nodes
}

/// `value` for the threads that pass the test and `zero` for the rest, where one expression can say that.
fn guarded_value<'a>(draft: &Draft<'a>, test: &Test<'a>, value: Text<'a>, zero: &Text<'a>) -> Option<Text<'a>> {
    let is_plain = |root| matches!(root, crate::ir::Node::Expr(expr) if draft.pairs_with_zero(expr));
    if !draft.speller.roots(&value).into_iter().all(is_plain) {
        None
    } else if zero.is_literally("false") {
        Some(text![test.text(&draft.speller, Precedence::And), " && ", value.at(Precedence::And)])
    } else {
        zero.is_literally("0")
            .then(|| text![test.text(&draft.speller, Precedence::Or), " ? ", value.at(Precedence::Or), " : 0"])
    }
}

//! Moves the declarations that outlive their piece of a split body to before that piece.

use rustc_hash::FxHashSet;

use super::classes::{can_start_empty, is_made_quietly};
use crate::ir::{
    self, Capture, Expr, ExprKind, Record, Stmt, StmtKind, Storage, Templating, Type, Unit, VarId, variables, written,
};
use crate::rewrite::draft::Draft;
use crate::rewrite::inactive::declared_in;
use crate::rewrite::syntax::{
    Declared, Kind, Lexed, Local, Node, Patch, Precedence, Text, TokenKind, TypeName, declarators, scalar_type, text,
    words,
};
use crate::rewrite::{Attempt, Refusal};
use crate::sema::{Usage, holders};
use crate::source::Span;

/// A run of statements between two lifted sites.
#[derive(Default)]
pub struct Piece<'a> {
    /// For every thread, before the guard.
    pub hoisted: Vec<Node<'a>>,
    pub guarded: Vec<Node<'a>>,
    /// Set where `guarded` only gives the last hoisted variable this value.
    pub sole_value: Option<Text<'a>>,
}

pub type Names = FxHashSet<Vec<u8>>;

fn cannot_keep(name: &str, why: &str) -> Refusal {
    Refusal::new(
        format!("`{name}` is declared before the sync and lives past it, but {why}"),
        format!("declare `{name}` above the branch, or below the sync"),
    )
}

/// `needed` holds the names that later code uses, and gains those of this piece. `outlives` is whether any follows.
pub fn hoist<'a>(
    draft: &mut Draft<'a>,
    nodes: Vec<Node<'a>>,
    needed: &mut Names,
    outlives: bool,
) -> Attempt<Piece<'a>> {
    let (mut piece, mut own_names, count) = (Piece::default(), Names::default(), nodes.len());
    for node in nodes.into_iter().rev() {
        draft.mentions(&node, &mut own_names);
        if outlives && matches!(node.kind, Kind::Directives { .. }) {
            let mut declared = declared_in(draft.speller.sources, node.span).filter(|name| needed.contains(*name));
            if let Some(name) = declared.next() {
                return Err(cannot_keep(&String::from_utf8_lossy(name), "only another build declares it"));
            }
        }
        if !outlives || !node.declares() || !is_needed(draft, &node, needed)? {
            piece.guarded.insert(0, node);
            continue;
        }
        let apart = take_apart(draft, node)?;
        apart.hoisted.iter().for_each(|hoisted| draft.mentions(hoisted, needed));
        piece.sole_value = apart.sole_value.filter(|_| count == 1);
        piece.hoisted.splice(..0, apart.hoisted);
        piece.guarded.splice(..0, apart.guarded);
    }
    needed.extend(own_names);
    Ok(piece)
}

fn is_needed<'a>(draft: &Draft<'a>, node: &Node<'a>, needed: &Names) -> Attempt<bool> {
    let mut stmts = Vec::new();
    match &node.kind {
        Kind::Local(local) => return Ok(local.is_users || needed.contains(&draft.speller.spell(&local.name)?)),
        Kind::Simple { stmt: Some(stmt), .. } => stmts.push(*stmt),
        _ => draft
            .visit_own(node, &mut |part| stmts.extend(if let ir::Node::Stmt(stmt) = part { Some(stmt) } else { None })),
    }
    let mut found = false;
    for stmt in stmts {
        let StmtKind::Decl(all) = &stmt.kind else { continue };
        if all.is_empty() {
            check_widened_name(draft, stmt)?;
            found = true;
        }
        for declarator in all {
            let variable = &draft.unit[declarator.var];
            if draft.classes_of(declarator.var).iter().any(|(_, class)| class.has_destructor) {
                return Err(cannot_keep(
                    &variable.name,
                    "its destructor must run after the sync, and only in these threads",
                ));
            }
            let escapes = draft.effects.variables.get(&declarator.var).is_some_and(|usage| usage.escapes);
            let renamed = draft.hoisted.get(&declarator.var).is_some_and(|name| needed.contains(name.as_bytes()));
            found |=
                renamed || needed.contains(variable.name.as_bytes()) || (escapes && variable.storage == Storage::Local);
        }
    }
    Ok(found)
}

/// A `typedef`, a `using` or a class may move to an outer scope only if no later code could take it for another.
fn check_widened_name(draft: &Draft, stmt: &Stmt) -> Attempt<()> {
    let (sources, body) = (draft.speller.sources, draft.function.body.loc.span);
    let rest = sources.tokens_to_close(Span { start: stmt.loc.span.end, ..body }, true);
    let later = Span { start: rest.last().map_or(body.end, |close| close.span.end), ..body };
    let tokens: Vec<_> = sources.tokens(stmt.loc.span).filter(|token| token.kind == TokenKind::Word).collect();
    let name = match tokens[..] {
        [first, ..] if first.is("static_assert") => return Ok(()),
        [first, second, ..] if first.is("using") && sources.bytes(stmt.loc.span).contains(&b'=') => second,
        [first, .., last] if first.is_any(&["using", "typedef"]) => last,
        [_, second, ..] => second,
        _ => return Ok(()),
    };
    let opens_namespace = tokens[0].is("using") && tokens[1].is("namespace");
    if words(sources.bytes(later)).any(|word| opens_namespace || word == name.text) {
        return Err(cannot_keep(&String::from_utf8_lossy(name.text), "it would change the meaning of later code"));
    }
    Ok(())
}

/// Splits a declaration into what every thread runs and what stays under the guard.
pub fn take_apart<'a>(draft: &mut Draft<'a>, node: Node<'a>) -> Attempt<Piece<'a>> {
    let whole = |node| Ok(Piece { hoisted: vec![node], ..Piece::default() });
    let stmt = match &node.kind {
        Kind::Local(Local { movable: false, name, ty, value: Some(value), is_users, .. }) => {
            let mut piece = Piece::default();
            let ty = draft.spelled(ty.clone())?;
            set_apart(&mut piece, name.clone(), ty, value.clone(), *is_users, node.span);
            return Ok(with_comments(piece, &node));
        }
        Kind::Local(_) => return whole(node),
        Kind::Simple { stmt: Some(stmt), .. } => *stmt,
        _ => return Err(Refusal::macro_in_the_way()),
    };
    let StmtKind::Decl(all) = &stmt.kind else { return Err(Refusal::macro_in_the_way()) };
    let mut names = Vec::new();
    for declarator in all {
        names.push(widen_scope(draft, declarator.var)?);
    }
    if all.iter().all(|declarator| is_movable(draft, declarator.var, declarator.init.as_ref())) {
        return whole(node);
    }
    let first = &draft.unit[all[0].var];
    if draft.speller.sources.tokens(Span { end: first.loc.span.start, ..stmt.loc.span }).any(|token| token.is("{")) {
        return Err(cannot_keep(&first.name, "its class is defined in the same statement"));
    }
    let declared =
        declarators(&draft.speller, stmt).filter(|_| stmt.loc.in_macro.is_none() || is_plain_expansion(draft, stmt));
    let mut piece = Piece::default();
    for (declared, name) in declared.ok_or_else(Refusal::macro_in_the_way)?.into_iter().zip(names) {
        take_variable_apart(draft, &mut piece, declared, name, node.span)?;
    }
    piece.sole_value = piece.sole_value.filter(|_| all.len() == 1);
    Ok(with_comments(piece, &node))
}

/// A declaration in a macro whose type is spelled in plain words.
fn is_plain_expansion(draft: &Draft, stmt: &Stmt) -> bool {
    let first = stmt.loc.in_macro.and_then(|body| draft.speller.sources.tokens(body).next());
    first.is_some_and(|token| token.is_any(&["int", "unsigned", "float", "double", "bool"]))
}

fn with_comments<'a>(mut piece: Piece<'a>, old: &Node<'a>) -> Piece<'a> {
    piece.guarded.iter_mut().for_each(|node| node.control = old.control);
    if let Some(first) = piece.guarded.first_mut().or(piece.hoisted.first_mut()) {
        *first = first.clone().replacing(old);
    }
    piece
}

fn is_movable(draft: &Draft, var: VarId, init: Option<&Expr>) -> bool {
    let variable = &draft.unit[var];
    let is_unseen = matches!(draft.unit[variable.ty], Type::Unknown | Type::Record(_))
        && draft.function.templating == Templating::Pattern
        && draft.program.instances(draft.function.key).next().is_none();
    let arguments = match init.map(|init| &written(init).kind) {
        None => Some(0),
        Some(ExprKind::Construct { args, .. }) => Some(args.len()),
        Some(_) => None,
    };
    let is_quiet = |&(unit, class): &(&Unit, &Record)| {
        arguments.is_none_or(|count| is_made_quietly(draft.program.sema(unit), class, count))
    };
    let is_free = |init: &Expr| match &init.kind {
        ExprKind::Construct { args, .. } if args.is_empty() => true,
        ExprKind::Construct { constructor: Some(_), args } => args.iter().all(|arg| draft.effects.is_free(arg)),
        // With no instance in sight, a dependent type may be any class.
        ExprKind::Construct { args, .. } if is_unseen => args.iter().all(|arg| variables(arg).is_empty()),
        ExprKind::Lambda { captures, .. } => captures.iter().all(|capture| matches!(capture, Capture::Reference(_))),
        _ => draft.effects.is_free(init),
    };
    variable.storage != Storage::Local || draft.classes_of(var).iter().all(is_quiet) && init.is_none_or(is_free)
}

fn set_apart<'a>(piece: &mut Piece<'a>, name: Text<'a>, ty: TypeName<'a>, value: Text<'a>, is_users: bool, at: Span) {
    piece.guarded.push(Node::simple(text![name.clone(), " = ", value.clone(), ";"], at));
    piece.sole_value = Some(value);
    piece.hoisted.push(zeroed(name, ty, is_users, at));
}

fn zeroed<'a>(name: Text<'a>, ty: TypeName<'a>, is_users: bool, at: Span) -> Node<'a> {
    let value = Some(ty.zero());
    Node::new(Kind::Local(Local { name, ty, value, constant: false, movable: true, is_users }), at)
}

fn take_variable_apart<'a>(
    draft: &mut Draft<'a>,
    piece: &mut Piece<'a>,
    declared: Declared<'a>,
    name: String,
    at: Span,
) -> Attempt<()> {
    let (unit, var) = (draft.unit, declared.var);
    let initialiser = declared.initialiser.first().zip(declared.initialiser.last());
    let initialiser = initialiser.map(|(first, last)| Span { end: last.span.end, ..first.span });
    let needs_constructor = || cannot_keep(&name, "its constructor must not run in the other threads");
    let (Some(init), Some(initialiser)) = (declared.init, initialiser) else {
        if !is_movable(draft, var, None) {
            return Err(needs_constructor());
        }
        let ty = declared.ty.ok_or_else(Refusal::macro_in_the_way)?;
        let local = Local { name: text![name], ty, value: None, constant: false, movable: true, is_users: true };
        piece.hoisted.push(Node::new(Kind::Local(local), at));
        return Ok(());
    };
    let is_list = declared.initialiser[0].is("{");
    if draft.unit.is_reference(var) {
        let deduced = || {
            let name = scalar_type(&unit[init.ty]).filter(|_| draft.function.templating == Templating::Plain)?;
            let qualifiers = [(unit[var].is_const, "const "), (unit[var].volatile, "volatile ")];
            let qualifiers: String = qualifiers.iter().filter(|it| it.0).map(|it| it.1).collect();
            Some(TypeName::builtin(&format!("{qualifiers}{name}*")))
        };
        let ty = declared.ty.or_else(deduced).filter(|_| is_lvalue(unit, init) && declared.has_equals);
        let ty = ty.ok_or_else(|| cannot_keep(&name, "it is a reference that cannot become a pointer"))?;
        dereference(draft, var, &name)?;
        set_apart(piece, text![name], ty, text!["&", (init, Precedence::Unary)], true, at);
        return Ok(());
    }
    let ty = match declared.ty {
        Some(ty) => ty,
        None => draft.spelled(TypeName::Of(written(init)))?,
    };
    let value = match (&unit[unit[var].ty], &written(init).kind) {
        _ if !is_movable(draft, var, Some(init))
            && !draft.classes_of(var).iter().all(|(unit, class)| can_start_empty(draft.program.sema(unit), class)) =>
        {
            return Err(needs_constructor());
        }
        (Type::Group(_) | Type::Collective(_), _) => return Err(cannot_keep(&name, "a group cannot be assigned to")),
        (Type::Array { .. }, kind) => {
            let ExprKind::Construct { constructor: None, args } = kind else {
                return Err(cannot_keep(&name, "it is an array"));
            };
            let is_flat = declared.initialiser.iter().filter(|token| token.is("{")).count() == 1
                && !args.iter().any(|arg| matches!(arg.kind, ExprKind::Construct { constructor: None, .. }));
            let TypeName::Spelled { before, after, zero } = ty else { return Err(Refusal::macro_in_the_way()) };
            if !is_flat {
                return Err(cannot_keep(&name, "it is an array with a nested initialiser"));
            }
            let after = if after.is_literally("[]") { text![format!("[{}]", args.len())] } else { after };
            let assign = |(index, arg)| Node::simple(text![format!("{name}[{index}] = "), arg, ";"], at);
            piece.guarded.extend(args.iter().enumerate().map(assign));
            piece.hoisted.push(zeroed(text![name], TypeName::Spelled { before, after, zero }, true, at));
            piece.sole_value = None;
            return Ok(());
        }
        (_, ExprKind::Construct { args, .. }) if is_list || !declared.has_equals => {
            let args: Vec<_> = args.iter().collect();
            let spelled = draft.speller.spliced(initialiser, &args).unwrap_or_else(|| text![initialiser]);
            let TypeName::Spelled { before, .. } = &ty else { return Err(Refusal::macro_in_the_way()) };
            text![draft.speller.spell(before)?.trim_ascii_end(), spelled]
        }
        _ => text![init],
    };
    if is_movable(draft, var, Some(init)) {
        let (name, constant) = (text![name], unit[var].is_const && !matches!(unit[unit[var].ty], Type::Pointer(_)));
        let local = Local { name, ty, value: Some(value), constant, movable: true, is_users: true };
        piece.hoisted.push(Node::new(Kind::Local(local), at));
    } else if is_bound_as_const(draft, var) {
        let storage = draft.reserve(&format!("{name}_value"));
        let TypeName::Spelled { before, after, zero } = ty.clone() else { return Err(Refusal::macro_in_the_way()) };
        let before = text![draft.speller.spell(&before)?.trim_ascii_end(), "& "];
        set_apart(piece, text![&*storage], ty, value, true, at);
        let (ty, value) = (TypeName::Spelled { before, after, zero }, Some(text![storage]));
        let view = Local { name: text![name], ty, value, constant: true, movable: true, is_users: true };
        piece.hoisted.push(Node::new(Kind::Local(view), at));
        piece.sole_value = None;
    } else {
        set_apart(piece, text![name], ty, value, true, at);
    }
    Ok(())
}

pub fn is_lvalue(unit: &Unit, expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Member { base, arrow, .. } => *arrow || is_lvalue(unit, base),
        ExprKind::Call(call) => {
            let gives_reference = |id: &ir::FunctionId| matches!(unit[unit[*id].result], Type::Reference(_));
            !call.callee.targets().is_empty() && call.callee.targets().iter().all(gives_reference)
        }
        ExprKind::Cast { to_reference, .. } => *to_reference,
        kind => matches!(kind, ExprKind::Var(_) | ExprKind::Index { .. } | ExprKind::Unary(ir::UnaryOp::Deref, _)),
    }
}

/// Puts `*` before each use of a reference that has become a pointer, in `sizeof` and in other builds' code too.
fn dereference(draft: &mut Draft, var: VarId, name: &str) -> Attempt<()> {
    let (declared, usage) = (&draft.unit[var], &draft.effects.variables[&var]);
    let scope = Span { start: declared.loc.span.end, ..usage.scope.ok_or_else(Refusal::macro_in_the_way)? };
    if draft.macro_names(scope, &declared.name) || declared.loc.in_macro.is_some() {
        return Err(Refusal::macro_in_the_way());
    }
    let mut is_copied = false;
    ir::Node::Stmt(&draft.function.body).walk_exprs(&mut |expr| {
        if let ExprKind::Lambda { captures, .. } = &expr.kind {
            is_copied |= captures.iter().any(|capture| matches!(capture, Capture::Copy(copied) if *copied == var));
        }
    });
    if is_copied {
        return Err(cannot_keep(name, "a lambda copies what it refers to"));
    }
    let namesakes =
        draft.effects.variables.iter().filter(|(id, _)| **id != var && draft.unit[**id].name == declared.name);
    let hidden = Vec::from_iter(namesakes.filter_map(|(_, usage)| usage.scope).filter(|inner| scope.contains(*inner)));
    for span in uses_of(draft, &declared.name, scope) {
        if hidden.iter().any(|inner| inner.contains(span)) {
            continue;
        }
        let next = draft.speller.sources.tokens(Span { start: span.end, ..draft.function.span }).next();
        let before = draft.speller.sources.bytes(Span { start: span.start - 1, end: span.start, ..span });
        let is_postfix = next.is_some_and(|next| next.is_any(&[".", "->", "[", "(", "++", "--"]));
        let text = if is_postfix || before == b"/" { format!("(*{name})") } else { format!("*{name}") };
        draft.speller.repatch(Patch { span, usage: None, text: text![text] });
    }
    Ok(())
}

/// Where some code spells a name that is no member's.
fn uses_of(draft: &Draft, name: &str, code: Span) -> Vec<Span> {
    let tokens: Vec<_> = draft.speller.sources.tokens(code).collect();
    let named = tokens.windows(2).filter(|pair| pair[1].is(name) && !pair[0].is_any(&[".", "->", "::"]));
    named.map(|pair| pair[1].span).collect()
}

/// Whether a call picks its overload by the `const` of an object that it is given.
fn is_bound_as_const(draft: &Draft, var: VarId) -> bool {
    let (unit, mut found) = (draft.unit, false);
    ir::Node::Stmt(&draft.function.body).walk_exprs(&mut |expr| {
        let ExprKind::Call(call) = &expr.kind else { return };
        let binds = |at: usize| {
            call.callee.targets().iter().any(|id| unit[*id].params.get(at).is_some_and(|it| unit.is_reference(*it)))
        };
        let bound = call.args.iter().enumerate().filter(|(at, _)| binds(*at)).map(|(_, arg)| arg);
        found |= call.object.iter().chain(bound).any(|given| holders(unit, given).contains(&var));
    });
    found && unit[var].is_const && matches!(unit[unit[var].ty], Type::Record(_) | Type::Unknown)
}

/// Readies a variable for an outer scope, where its name may mean something else, and returns its name there.
pub fn widen_scope(draft: &mut Draft, var: VarId) -> Attempt<String> {
    let unit = draft.unit;
    let name = &*unit[var].name;
    let Some(scope) = draft.effects.variables.get(&var).and_then(|usage| usage.scope) else { return Ok(name.into()) };
    if let Some(known) = draft.hoisted.get(&var) {
        return Ok(known.clone());
    }
    let namesakes: Vec<_> =
        draft.effects.variables.iter().filter(|(id, _)| **id != var && &*unit[**id].name == name).collect();
    let overlaps = |other: Span| other.contains(scope) || other.start >= scope.end && outlasts(draft, other, scope);
    let mut clashes =
        namesakes.iter().any(|(id, usage)| draft.hoisted.contains_key(id) || usage.scope.is_none_or(overlaps));
    let named = uses_of(draft, name, draft.function.span);
    let (inside, outside): (Vec<_>, Vec<_>) = named.into_iter().partition(|span| scope.contains(*span));
    let is_namesake =
        |span: Span| namesakes.iter().any(|(_, usage)| usage.scope.is_some_and(|scope| scope.contains(span)));
    let later = Span { start: scope.end, ..draft.function.span };
    let has_own_meaning = |(_, usage): &(&VarId, &Usage)| usage.mentions.iter().any(|it| later.contains(it.loc.span));
    clashes |= !outside.into_iter().all(is_namesake)
        || draft.macro_names(later, name) && !namesakes.iter().any(has_own_meaning);

    let mut new_name = name.to_owned();
    if clashes {
        let mentions = &draft.effects.variables[&var].mentions;
        if unit[var].loc.in_macro.is_some() || mentions.iter().any(|mention| mention.loc.in_macro.is_some()) {
            return Err(cannot_keep(name, "its name is taken there, and a macro uses it"));
        }
        new_name = draft.reserve(name);
        for span in inside {
            draft.speller.repatch(Patch { span, usage: None, text: text![&*new_name] });
        }
    }
    draft.hoisted.insert(var, new_name.clone());
    Ok(new_name)
}

/// Whether the later scope `other` belongs to a block that holds `scope` too.
fn outlasts(draft: &Draft, other: Span, scope: Span) -> bool {
    let mut found = false;
    ir::Node::Stmt(&draft.function.body).walk(&mut |node| {
        found |= matches!(node, ir::Node::Stmt(Stmt { loc, kind: StmtKind::Block(_) })
            if loc.span.end == other.end && loc.span.contains(scope));
    });
    found
}

//! Types as text: taken from the user's declarations, since the IR has resolved their names away.

use super::{Lexed, Piece, Speller, Text, Token, text};
use crate::ir::{Expr, ExprKind, Function, Stmt, StmtKind, Type, UnaryOp, VarId, written};
use crate::source::Span;

/// The specifiers of a variable that are no part of its type.
const SPECIFIERS: &[&str] = &["static", "extern", "register", "constexpr", "__shared__", "__restrict__", "__restrict"];

#[derive(Clone, Debug)]
pub enum TypeName<'a> {
    /// The text before and after the name, and a value that any thread can give it.
    Spelled { before: Text<'a>, after: Text<'a>, zero: Text<'a> },
    /// That of an expression's value.
    Of(&'a Expr),
}

impl<'a> TypeName<'a> {
    pub fn builtin(name: &str) -> Self {
        let zero = text![if name == "bool" { "false" } else { "0" }];
        Self::Spelled { before: text![name, " "], after: Text::default(), zero }
    }

    pub fn named(name: Text<'a>) -> Self {
        Self::Spelled { before: text![name.clone(), " "], after: Text::default(), zero: text![name, "()"] }
    }

    /// A type whose name may be several words, so that `name()` would not parse.
    fn from_tokens(tokens: &[Token], ty: &Type) -> Self {
        let before = spaced(tokens);
        let zero = match (ty, tokens) {
            (Type::Bool, _) => text!["false"],
            // A build may forbid the conversion of a number to `half`.
            (Type::Pointer(_) | Type::Float { bytes: 4.. }, _) => text!["0"],
            (Type::Int { .. }, [.., last]) if is_integer_name(last) => text!["0"],
            (Type::Array { .. }, _) => text!["{}"],
            (_, [first, rest @ ..]) if first.is_any(&["struct", "enum", "union", "class"]) => text![spaced(rest), "()"],
            _ if tokens.iter().any(|token| token.is("*")) => text!["0"],
            _ => {
                let bare: Vec<_> = tokens.iter().filter(|token| !token.is("volatile")).copied().collect();
                if bare.last().is_some_and(is_integer_name) { text!["0"] } else { text![spaced(&bare), "()"] }
            }
        };
        Self::Spelled { before: text![before, " "], after: Text::default(), zero }
    }

    pub fn is_spelled(&self) -> bool {
        matches!(self, Self::Spelled { .. })
    }

    pub fn zero(&self) -> Text<'a> {
        match self {
            Self::Spelled { zero, .. } => zero.clone(),
            Self::Of(_) => text!["{}"],
        }
    }

    /// For a place that does not convert it.
    pub fn typed_zero(&self) -> Text<'a> {
        match self {
            Self::Spelled { before, zero, .. } if zero.is_literally("0") => {
                let mut name = before.clone();
                name.0.pop_if(|last| matches!(last, Piece::Literal(blank) if blank == b" "));
                text!["(", name, ")0"]
            }
            _ => self.zero(),
        }
    }

    pub fn declare(&self, name: Text<'a>, constant: bool) -> Text<'a> {
        match self {
            Self::Spelled { before, after, .. } => {
                text![if constant { "const " } else { "" }, before.clone(), name, after.clone()]
            }
            Self::Of(_) => text![if constant { "const auto " } else { "auto " }, name],
        }
    }
}

fn is_integer_name(token: &Token) -> bool {
    token.is_any(&["int", "unsigned", "signed", "long", "short", "char", "uint", "size_t"])
        || (token.text.ends_with(b"_t") && (token.text.starts_with(b"int") || token.text.starts_with(b"uint")))
}

/// Tokens with a space wherever the source has one.
fn spaced<'a>(tokens: &[Token]) -> Text<'a> {
    let mut bytes = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        if index > 0 && tokens[index - 1].span.end != token.span.start {
            bytes.push(b' ');
        }
        bytes.extend(token.text);
    }
    text![&bytes[..]]
}

/// The name of an arithmetic type. An enumeration has its underlying type's.
pub fn scalar_type(ty: &Type) -> Option<&'static str> {
    Some(match ty {
        Type::Bool => "bool",
        Type::Float { bytes: 4 } => "float",
        Type::Float { bytes: 8 } => "double",
        Type::Int { bytes: 4, signed } => ["unsigned", "int"][usize::from(*signed)],
        Type::Int { bytes: 8, signed } => ["unsigned long long", "long long"][usize::from(*signed)],
        _ => return None,
    })
}

/// One variable of a declaration.
pub struct Declared<'a> {
    pub var: VarId,
    pub init: Option<&'a Expr>,
    /// Without its outermost `const`, and as a pointer if it is a reference. `None` for `auto`.
    pub ty: Option<TypeName<'a>>,
    /// The tokens of its initialiser, without `=`.
    pub initialiser: Vec<Token<'a>>,
    pub has_equals: bool,
    /// The type of its elements, or of what it points to, with no qualifiers, and how many levels down they are.
    element: Vec<Token<'a>>,
    levels: usize,
}

/// Takes a declaration apart, unless a macro hides its names.
pub fn declarators<'a>(speller: &Speller<'a>, stmt: &'a Stmt) -> Option<Vec<Declared<'a>>> {
    let StmtKind::Decl(declarators) = &stmt.kind else { return None };
    declarators.iter().map(|declarator| declared(speller, declarator.var, declarator.init.as_ref())).collect()
}

fn declared<'a>(speller: &Speller<'a>, var: VarId, init: Option<&'a Expr>) -> Option<Declared<'a>> {
    let variable = &speller.unit[var];
    let (spelling, at) = (variable.spelling.as_deref()?, variable.loc.in_macro.unwrap_or(variable.loc.span));
    let tokens = |span: Span| Vec::from_iter(speller.sources.tokens(span));
    let (specifiers, own) = (tokens(spelling.specifiers), tokens(spelling.declarator));
    let initialiser = spelling.initialiser.map(tokens).unwrap_or_default();
    let name = own.iter().position(|token| token.span.start == at.start)?;
    let (prefix, suffix) = (&own[..name], &own[name + 1..]);
    let has_equals = initialiser.first().is_some_and(|token| token.is("="));
    let is_reference = prefix.iter().any(|token| token.is("&"));
    let last_star = prefix.iter().rposition(|token| token.is("*"));

    let keeps_const = is_reference || last_star.is_some();
    let kept = specifiers.iter().filter(|token| !token.is_any(SPECIFIERS) && (keeps_const || !token.is("const")));
    let mut before: Vec<_> = kept.copied().collect();
    let element = before.iter().filter(|token| !token.is_any(&["const", "volatile"])).copied().collect();
    for (at, token) in prefix.iter().enumerate() {
        if token.is("&") {
            before.push(Token { text: b"*", ..*token });
        } else if !token.is("const") || is_reference || last_star.is_some_and(|star| at < star) {
            before.push(*token);
        }
    }
    let mut ty = TypeName::from_tokens(&before, &speller.unit[speller.unit[var].ty]);
    if let TypeName::Spelled { before: text, after, zero } = &mut ty {
        if prefix.last().is_some_and(|last| last.span.end == own[name].span.start) {
            *text = spaced(&before);
        }
        *after = spaced(suffix);
        if suffix.first().is_some_and(|token| token.is("[")) {
            *zero = text!["{}"];
        }
    }
    let mut depth = 0;
    let dimensions = suffix.iter().filter(|token| {
        depth += token.nesting();
        token.is("]") && depth <= 0
    });
    Some(Declared {
        var,
        init,
        ty: (!specifiers.iter().any(|token| token.is("auto"))).then_some(ty),
        initialiser: initialiser[usize::from(has_equals)..].to_vec(),
        has_equals,
        element,
        levels: dimensions.count() + prefix.iter().filter(|token| token.is("*")).count(),
    })
}

/// The type of `a`, `a[i]`, `a[i][j]` or `*a`, as the declaration of `a` spells it.
pub fn element_type<'a>(speller: &Speller<'a>, function: &'a Function, lvalue: &'a Expr) -> Option<TypeName<'a>> {
    let (mut base, mut levels) = (written(lvalue), 0);
    while let ExprKind::Index { base: inner, .. } | ExprKind::Unary(UnaryOp::Deref, inner) = &base.kind {
        (base, levels) = (inner, levels + 1);
    }
    let ExprKind::Var(var) = base.kind else { return None };
    let at = speller.unit[var].loc;
    let declared = declared(speller, var, None).filter(|_| at.in_macro.is_none() && function.span.contains(at.span))?;
    let is_plain = |token: &Token| !token.is_any(&["(", "{"]) && speller.macro_use_at(token.span).is_none();
    (declared.levels == levels && declared.ty.is_some() && declared.element.iter().all(is_plain))
        .then(|| TypeName::from_tokens(&declared.element, &speller.unit[written(lvalue).ty]))
}

/// A function's result, if it is a value whose type its head spells.
pub fn result_type<'a>(speller: &Speller<'a>, function: &Function) -> Option<TypeName<'a>> {
    let mut tokens: Vec<_> = speller.sources.tokens(function.result_spelling?).collect();
    if !tokens.iter().any(|token| token.is("*")) {
        tokens.retain(|token| !token.is("const"));
    }
    let is_value = !tokens.is_empty() && !tokens.iter().any(|token| token.is_any(&["&", "&&", "auto", "("]));
    is_value.then(|| TypeName::from_tokens(&tokens, &speller.unit[function.result]))
}

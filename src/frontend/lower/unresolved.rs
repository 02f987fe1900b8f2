//! Calls that are dependent or broken, resolved by name and number of arguments.

use clang_sys::*;

use super::body::{Body, Made};
use super::call::call;
use super::declarations::{Definition, plain_name};
use super::types::INT;
use crate::builtins::{self, Effect, Meaning};
use crate::frontend::clang::Cursor;
use crate::frontend::text::QualifiedName;
use crate::ir::{Call, Callee, Expr, ExprKind, Group, Members, Name, Notation, Operation, Type, TypeId};
use crate::project::scan::Signs;
use crate::sema::constant::fold;
use crate::source::Loc;

/// Past this many functions of one name, a list of candidates says nothing.
const MOST_CANDIDATES: usize = 12;
/// Wrappers of a shuffle come in one overload for each type and operator, and a fix must know the callers of each.
const MOST_WRAPPERS: usize = 32;

/// Whether a function can take this many arguments.
pub fn accepts(function: Cursor, count: usize) -> bool {
    let mut parameters = function.children();
    parameters.retain(|child| child.kind() == CXCursor_ParmDecl);
    let is_pack = |parameter: &Cursor| parameter.ty().is_pack();
    let least =
        parameters.iter().take_while(|parameter| parameter.initializer().is_none() && !is_pack(parameter)).count();
    function.is_invalid() || count >= least && (count <= parameters.len() || parameters.iter().any(is_pack))
}

/// Whether C++ keeps the name for the toolkit.
fn is_reserved(name: &str) -> bool {
    name.starts_with("__")
}

/// Two of them, if all are one member of the specialisations of a template. A single one would pass for resolved.
fn specimens<'a, 'tu>(definitions: &[Definition<'a, 'tu>]) -> Option<[Definition<'a, 'tu>; 2]> {
    let class = |definition: &Definition| {
        let method = definition.cursor.filter(|function| !function.is_static_method())?;
        method.parent().filter(|parent| parent.is_class()).map(plain_name)
    };
    let [first, second, ..] = *definitions else { return None };
    let name = class(&first)?;
    definitions.iter().all(|other| class(other).as_ref() == Some(&name)).then_some([first, second])
}

impl<'a, 'tu> Body<'_, 'a, 'tu> {
    pub fn unresolved(&mut self, name: Name, mut definitions: Vec<Definition<'a, 'tu>>, loc: Loc) -> Callee {
        definitions.retain(|definition| !definition.is_blank());
        let is_wrapper = |definition: &Definition| {
            let is_free = definition.cursor.and_then(Cursor::parent).is_some_and(|parent| !parent.is_class());
            is_free && definition.scanned.is_none_or(|scanned| scanned.signs.any(Signs::SITE))
        };
        if definitions.len() > if definitions.iter().any(is_wrapper) { MOST_WRAPPERS } else { MOST_CANDIDATES } {
            self.unit.loose_names.push((name.clone(), loc.span));
            let cooperates = |definition: &Definition| {
                definition.scanned.is_some_and(|scanned| scanned.signs.any(Signs::SITE | Signs::KERNEL))
            };
            let specimens = specimens(&definitions).filter(|_| !name.starts_with("operator"));
            definitions.retain(|definition| cooperates(definition) && !name.starts_with("operator"));
            if definitions.is_empty() {
                definitions.extend(specimens.into_iter().flatten());
            }
            definitions.truncate(MOST_CANDIDATES);
        }
        Callee::Unresolved {
            name,
            candidates: definitions.into_iter().map(|definition| self.unit.function_of(definition)).collect(),
        }
    }

    /// The project's functions that a name may mean. `count` is that of the arguments, if it is called.
    pub(super) fn candidates(
        &mut self,
        name: &str,
        object: Option<TypeId>,
        qualifier: Option<&str>,
        count: Option<usize>,
    ) -> Vec<Definition<'a, 'tu>> {
        let mut found = self.unit.declarations.functions(name).to_vec();
        let class_of =
            |definition: &Definition<'a, 'tu>| definition.cursor?.parent().filter(|parent| parent.is_class());
        found.retain(|definition| {
            !definition.is_blank()
                && definition.cursor.zip(count).is_none_or(|(function, count)| accepts(function, count))
        });
        let mut prefer = |keep: &dyn Fn(&Definition<'a, 'tu>) -> bool| {
            if found.iter().any(keep) {
                found.retain(keep);
            }
        };
        let scope = match qualifier {
            Some(qualifier) => self.named_type(qualifier, None).and_then(|ty| self.record(ty)),
            None => object.map_or(self.owner, |ty| self.record(ty)),
        };
        let lineage = scope.map(|record| self.unit.lineage(record)).unwrap_or_default();
        let lineage: Vec<&str> = lineage.iter().map(|record| &*self.unit.unit[*record].name).collect();
        prefer(&|definition| class_of(definition).is_some_and(|class| lineage.contains(&&*plain_name(class))));
        prefer(&|definition| {
            definition.cursor.and_then(Cursor::parent).is_some_and(|parent| Some(&*plain_name(parent)) == qualifier)
        });
        let is_ours = |class: Cursor| {
            lineage.contains(&&*plain_name(class)) || self.classes.iter().any(|own| own.id() == class.id())
        };
        found.retain(|definition| match (class_of(definition), object) {
            (None, Some(_)) => definition.cursor.is_none(),
            (Some(class), None) => qualifier.is_some() || is_ours(class),
            _ => true,
        });
        found
    }

    /// Whether a qualifier is one of the toolkit's namespaces, by its own name or by an alias.
    pub fn is_library(&self, qualifier: &str) -> bool {
        let declared = self.unit.declarations.others(qualifier);
        let is_alias = |alias: &Cursor| {
            alias.kind() == CXCursor_NamespaceAlias
                && alias.children().last().is_some_and(|target| target.spelling() == "cooperative_groups")
        };
        matches!(qualifier, "cooperative_groups" | "std")
            || declared.iter().any(is_alias)
            || declared.is_empty() && matches!(qualifier, "cg" | "cub" | "thrust")
    }

    /// A call of which only the name is known, and perhaps the functions that clang found under it.
    pub fn named_call(
        &mut self,
        name: &QualifiedName,
        overloads: &[Cursor<'tu>],
        mut object: Option<Expr>,
        mut args: Vec<Expr>,
    ) -> Made {
        let text = self.text;
        let (word, name_loc) = (text.get(name.name), text.loc(name.name..name.name + 1));
        let qualifier = name.qualifier.map(|at| text.get(at));
        let template_args = name.arguments.clone().map(|run| self.template_arguments(run)).unwrap_or_default();
        if let Some(object) = object.take_if(|_| word == "operator") {
            return self.object_call(object, args);
        }
        let in_library = qualifier.is_some_and(|qualifier| self.is_library(qualifier));
        let row = builtins::function(word);
        if in_library && row.is_some_and(|row| row.is(Meaning::SameObject)) && args.len() == 1 {
            return Made::Operand(args.remove(0));
        }
        let on_group = object
            .as_ref()
            .is_some_and(|object| matches!(self.type_of(object.ty), Type::Group(_) | Type::Collective(_)));
        let mut definitions = Vec::new();
        if !on_group && !in_library {
            definitions = self.candidates(word, object.as_ref().map(|object| object.ty), qualifier, Some(args.len()));
        }
        let is_listed = |definition: &Definition| {
            definition
                .cursor
                .is_some_and(|own| overloads.iter().any(|other| other.canonical().id() == own.canonical().id()))
        };
        if definitions.iter().any(is_listed) {
            definitions.retain(is_listed);
        }
        // Clang offers no overloads where a missing type broke the project's own prototype.
        let is_declared = || {
            let is_broken = |other: &Cursor| other.is_function() && other.is_invalid() && other.definition().is_none();
            !is_reserved(word) && self.unit.declarations.others(word).iter().any(is_broken)
        };
        // A project may wrap a library in a namespace of its own, or reopen the library's.
        let may_be_library = matches!(qualifier, Some("thrust" | "cub" | "cute" | "cutlass")) && definitions.is_empty();
        let in_model = object.is_none()
            && (overloads.iter().any(|overload| self.unit.is_model(*overload))
                || (qualifier.is_none() && !is_declared() || in_library || may_be_library) && builtins::has_name(word));
        // Projects overload the intrinsics for their own types. Of an unknown type, the intrinsic says more.
        let is_wrapped = !is_reserved(word) && row.is_none_or(|row| row.effect != Effect::Atomic)
            || args.iter().take(2).any(|arg| self.record(arg.ty).is_some());
        if on_group || in_model && (definitions.is_empty() || !is_wrapped) {
            self.unit.loose_names.extend(definitions.first().map(|_| (word.into(), name_loc.span)));
            return call(Callee::Builtin(word.into()), self.notation(name), object, args, template_args);
        }
        if object.is_none() || self.depth > 0 && !builtins::has_name(word) {
            self.note_if_unknown(name);
        }
        let is_method =
            |function: Cursor| function.parent().is_some_and(Cursor::is_class) && !function.is_static_method();
        let in_member = self.owner.is_some();
        let are_methods =
            !definitions.is_empty() && definitions.iter().all(|definition| definition.cursor.is_some_and(is_method));
        if object.is_none() && in_member && are_methods {
            let this = self.this(name_loc);
            object = Some(self.dereference(this));
        }
        let is_own = !in_library && !may_be_library;
        if definitions.is_empty() && object.is_none() && is_own && !self.unit.declarations.has(word) {
            self.unit.import_undeclared(word, name_loc);
        } else if definitions.is_empty() {
            self.import_by_name(word, name_loc, |prototype| {
                accepts(prototype, args.len()) && (object.is_some() || in_member || !is_method(prototype))
            });
        }
        call(self.unresolved(word.into(), definitions, name_loc), self.notation(name), object, args, template_args)
    }

    /// Notes the prototypes that a name with no body in sight may mean, and says whether there are any.
    fn import_by_name(&mut self, name: &str, loc: Loc, fits: impl Fn(Cursor) -> bool) -> bool {
        let mut prototypes = self.unit.declarations.others(name).to_vec();
        // A missing type among its parameters can turn a prototype into a variable.
        let is_misread = |other: &Cursor| other.kind() == CXCursor_VarDecl && other.is_invalid();
        prototypes
            .retain(|other| is_misread(other) || other.is_function() && other.definition().is_none() && fits(*other));
        prototypes.iter().for_each(|prototype| self.unit.import(*prototype, loc, false));
        !prototypes.is_empty()
    }

    /// A function that is named and not called.
    pub fn function_value(&mut self, name: &QualifiedName) -> Option<ExprKind> {
        let text = self.text;
        let qualifier = name.qualifier.map(|at| text.get(at));
        let mut definitions = self.candidates(text.get(name.name), None, qualifier, None);
        // `Trait<T>::value` does not mean the `value()` of another class, nor `T::value` that of its objects.
        let is_of_template = name.name >= 2 && text.get(name.name - 2).ends_with('>') && text.is(name.name - 1, "::");
        let is_foreign = |function: Cursor| match function.parent().filter(|parent| parent.is_class()) {
            Some(class) if qualifier.is_none_or(|it| it == &*plain_name(class)) => false,
            Some(_) => is_of_template || !function.is_static_method(),
            None => is_of_template,
        };
        definitions.retain(|definition| !definition.cursor.map_or(is_of_template, is_foreign));
        let (word, loc) = (text.get(name.name), text.loc(name.run.clone()));
        let is_free = |prototype: Cursor| !prototype.parent().is_some_and(Cursor::is_class);
        (!definitions.is_empty() || !is_of_template && self.import_by_name(word, loc, is_free))
            .then(|| ExprKind::Function(self.unresolved(word.into(), definitions, loc)))
    }

    /// The call of a functor, lambda or function pointer that clang did not resolve.
    pub fn object_call(&mut self, object: Expr, args: Vec<Expr>) -> Made {
        let definitions = match self.type_of(object.ty) {
            Type::Pointer(_) => Vec::new(),
            _ => self.candidates("operator()", Some(object.ty), None, Some(args.len())),
        };
        let callee = self.unresolved("operator()".into(), definitions, object.loc);
        call(callee, (object.loc, Notation::Brackets), Some(object), args, Vec::new())
    }

    /// The type of a call of the model that clang did not type.
    pub fn result_of(&mut self, call: &Call) -> TypeId {
        let Callee::Builtin(name) = &call.callee else { return TypeId::UNKNOWN };
        let argument = |at: usize| call.args.get(at).map_or(TypeId::UNKNOWN, |arg| arg.ty);
        let Some(row) = builtins::function(name).or(builtins::of_group(name)) else { return TypeId::UNKNOWN };
        let site = row.intrinsic();
        let members = site.map(|site| site.members);
        let ty = match (site.map(|site| site.operation), row.meaning) {
            (Some(Operation::Shuffle(_)), _) => return argument(usize::from(members == Some(Members::Mask))),
            (Some(Operation::Sync), _) => Type::Void,
            (Some(Operation::ActiveMask), _) if members == Some(Members::Group) => Type::Group(Group::Coalesced),
            (Some(Operation::Ballot | Operation::ActiveMask | Operation::Match), _)
            | (_, Some(Meaning::Rank | Meaning::Size | Meaning::RankInParent)) => Type::Int { bytes: 4, signed: false },
            (Some(Operation::Any | Operation::All | Operation::SyncVote), _)
            | (_, Some(Meaning::CountOnes | Meaning::FirstSet | Meaning::LeadingZeros)) => INT,
            (_, Some(Meaning::Min | Meaning::Max)) if argument(0) == argument(1) => return argument(0),
            (_, Some(Meaning::ThisGrid)) => Type::Group(Group::Grid),
            (_, Some(Meaning::ThisCluster)) => Type::Group(Group::Cluster),
            (_, Some(Meaning::ThisBlock)) => Type::Group(Group::Block),
            (_, Some(Meaning::Partition)) => Type::Group(Group::Coalesced),
            (_, Some(Meaning::Tile)) => match call.template_args.first() {
                Some(size) => Type::Group(Group::Tile(
                    size.as_ref().and_then(|size| u32::try_from(fold(&self.unit.unit, size)?).ok()),
                )),
                None => Type::Group(Group::Any),
            },
            _ => Type::Unknown,
        };
        self.unit.intern(ty)
    }
}

//! Types and records.

use clang_sys::*;

use super::Lowerer;
use super::layout::WrittenBase;
use crate::frontend::clang::{self, Cursor};
use crate::ir::{BitField, Field, Group, Length, Name, Record, RecordId, Type, TypeId};
use crate::warp::WARP_SIZE;

/// The types that are made once each.
#[derive(PartialEq, Eq, Hash)]
pub enum TypeKey {
    Void,
    Bool,
    Int(u8, bool),
    Float(u8),
    Pointer(TypeId),
    Reference(TypeId),
    Array(TypeId, Option<u64>),
    Record(RecordId),
    Group(Group),
    Collective(Group),
}

pub const INT: Type = Type::Int { bytes: 4, signed: true };

/// Whether the object, its elements or what it points or refers to are `volatile`.
pub fn is_volatile(ty: clang::Type) -> bool {
    let ty = ty.canonical();
    let inner = if ty.kind() == CXType_Pointer || ty.is_reference() { ty.pointee() } else { ty.element() };
    ty.is_volatile() || inner.kind() != CXType_Invalid && is_volatile(inner)
}

/// The class as it was written, whose members can be listed.
pub fn written_class(class: Cursor) -> Cursor {
    let origins = std::iter::successors(Some(class), |class| class.specialized_from()).take(8);
    let is_member = |member: &Cursor| {
        member.kind() < CXCursor_TemplateTypeParameter
            || member.is_function()
            || member.kind() == CXCursor_CXXBaseSpecifier
    };
    origins
        .map(|class| class.definition().unwrap_or(class))
        .find(|class| class.children().iter().any(is_member))
        .unwrap_or(class)
}

/// The template arguments in the spelling of a type, and whatever follows their commas in nested lists.
fn written_arguments(spelling: &str) -> Vec<&str> {
    let mut depth = 0;
    let parts_arguments = |letter: char| {
        depth += i32::from("<(".contains(letter)) - i32::from(">)".contains(letter));
        letter == ',' && depth == 0
    };
    let list = spelling.split_once('<').and_then(|(_, rest)| rest.trim_end().strip_suffix('>'));
    list.map_or(Vec::new(), |list| list.split(parts_arguments).map(str::trim).collect())
}

/// Who must call one of CUB's loads or stores. Only those that transpose pass values between threads.
fn movers(algorithm: Option<&str>, transposers: Group) -> Group {
    match algorithm.map_or(Some("DIRECT"), |name| name.split(['_', ':']).rfind(|word| *word != "TIMESLICED")) {
        Some("DIRECT" | "STRIPED" | "VECTORIZE") => Group::Tile(Some(1)),
        Some("TRANSPOSE") => transposers,
        _ => Group::Any,
    }
}

/// The type of the model that has this name, given its first integer template argument and its whole spelling.
pub fn library_type(name: &str, size: Option<u32>, spelling: &str) -> Option<Type> {
    let argument = |at: usize| written_arguments(spelling).get(at).copied();
    let lanes = |at: usize| Group::Tile(argument(at).map_or(Some(WARP_SIZE as u32), |lanes| lanes.parse().ok()));
    Some(match name {
        "grid_group" => Type::Group(Group::Grid),
        "cluster_group" => Type::Group(Group::Cluster),
        "thread_block" => Type::Group(Group::Block),
        "thread_block_tile" => Type::Group(Group::Tile(size)),
        "coalesced_group" => Type::Group(Group::Coalesced),
        "thread_group" => Type::Group(Group::Any),
        "WarpReduce" | "WarpScan" => Type::Collective(Group::Tile(size)),
        "WarpMergeSort" => Type::Collective(lanes(2)),
        "WarpLoad" | "WarpStore" => Type::Collective(movers(argument(2), lanes(3))),
        "BlockLoad" | "BlockStore" => Type::Collective(movers(argument(3), Group::Block)),
        "BlockReduce"
        | "BlockScan"
        | "BlockExchange"
        | "BlockDiscontinuity"
        | "BlockAdjacentDifference"
        | "BlockShuffle"
        | "BlockHistogram"
        | "BlockRadixSort"
        | "BlockRadixRank"
        | "BlockMergeSort" => Type::Collective(Group::Block),
        "__half" | "half" | "__nv_bfloat16" | "nv_bfloat16" => Type::Float { bytes: 2 },
        _ => return None,
    })
}

impl<'tu> Lowerer<'_, 'tu> {
    pub fn intern(&mut self, ty: Type) -> TypeId {
        let key = match &ty {
            Type::Unknown => return TypeId::UNKNOWN,
            Type::Void => Some(TypeKey::Void),
            Type::Bool => Some(TypeKey::Bool),
            Type::Int { bytes, signed } => Some(TypeKey::Int(*bytes, *signed)),
            Type::Float { bytes } => Some(TypeKey::Float(*bytes)),
            Type::Pointer(to) => Some(TypeKey::Pointer(*to)),
            Type::Reference(to) => Some(TypeKey::Reference(*to)),
            Type::Array { element, length: Length::Fixed(length) } => Some(TypeKey::Array(*element, Some(*length))),
            Type::Array { element, length: Length::Unknown } => Some(TypeKey::Array(*element, None)),
            Type::Array { .. } => None,
            Type::Record(record) => Some(TypeKey::Record(*record)),
            Type::Group(group) => Some(TypeKey::Group(*group)),
            Type::Collective(group) => Some(TypeKey::Collective(*group)),
        };
        let next = TypeId(self.unit.types.len() as u32);
        let id = key.map_or(next, |key| *self.interned.entry(key).or_insert(next));
        if id == next {
            self.unit.types.push(ty);
        }
        id
    }

    pub fn without_reference(&self, ty: TypeId) -> TypeId {
        if let Type::Reference(to) = self.unit[ty] { to } else { ty }
    }

    pub fn ty(&mut self, ty: clang::Type<'tu>) -> TypeId {
        if let Some(known) = self.types.get(&ty.id()) {
            return *known;
        }
        let canonical = ty.canonical();
        let int = |bytes, signed| Type::Int { bytes, signed };
        let lowered = match canonical.kind() {
            CXType_Void => Type::Void,
            CXType_Bool => Type::Bool,
            CXType_Char_S | CXType_SChar => int(1, true),
            CXType_Char_U | CXType_UChar => int(1, false),
            CXType_Short => int(2, true),
            CXType_UShort | CXType_Char16 => int(2, false),
            CXType_Int | CXType_WChar => INT,
            CXType_UInt | CXType_Char32 => int(4, false),
            CXType_Long | CXType_LongLong => int(8, true),
            CXType_ULong | CXType_ULongLong => int(8, false),
            CXType_Int128 | CXType_UInt128 => int(16, canonical.kind() == CXType_Int128),
            CXType_Float => Type::Float { bytes: 4 },
            CXType_Double | CXType_LongDouble => Type::Float { bytes: 8 },
            CXType_NullPtr => Type::Pointer(TypeId::UNKNOWN),
            CXType_Pointer => Type::Pointer(self.ty(canonical.pointee())),
            CXType_LValueReference | CXType_RValueReference => Type::Reference(self.ty(canonical.pointee())),
            CXType_ConstantArray | CXType_IncompleteArray | CXType_VariableArray | CXType_DependentSizedArray => {
                Type::Array {
                    element: self.ty(canonical.element()),
                    length: canonical.array_length().map_or(Length::Unknown, Length::Fixed),
                }
            }
            CXType_Enum => {
                return canonical
                    .declaration()
                    .map_or(TypeId::UNKNOWN, |declared| self.ty(declared.enum_integer_type()));
            }
            _ => canonical
                .declaration()
                .filter(|declared| declared.is_class())
                .map_or(Type::Unknown, |class| self.class_type(class, ty)),
        };
        let id = self.intern(lowered);
        self.types.insert(ty.id(), id);
        id
    }

    fn class_type(&mut self, class: Cursor<'tu>, ty: clang::Type<'tu>) -> Type {
        if self.is_model(class) {
            let (name, size) = (class.spelling(), class.template_arguments().into_iter().find_map(Result::ok));
            let by_default =
                (name.starts_with("Warp") && ty.template_argument_types().len() == 1).then_some(WARP_SIZE as _);
            if let Some(known) = library_type(
                &name,
                size.and_then(|size| u32::try_from(size).ok()).or(by_default),
                &ty.canonical().spelling(),
            ) {
                return known;
            }
            if let Some(element) = ty.canonical().template_argument_types().first().filter(|_| name == "array") {
                return Type::Array {
                    element: self.ty(*element),
                    length: size.map_or(Length::Unknown, |size| Length::Fixed(size as u64)),
                };
            }
        }
        Type::Record(self.record_of(class))
    }

    /// A template and the class that it declares are two cursors for one record.
    fn record_key(class: Cursor) -> (u32, usize) {
        let is_pattern = class.is_class_template() || class.ty().kind() == CXType_Unexposed;
        (class.location().serial(), if is_pattern { 0 } else { class.id() })
    }

    /// The record of the template that an instance was made from, if it has been met.
    pub fn pattern_record(&self, instance: RecordId) -> Option<RecordId> {
        let class = self.classes[instance.0 as usize]?;
        let origin = class.specialized_from().filter(|_| !self.is_model(class))?;
        // A member class of an instance lists members of its own, at the place of those that were written.
        let is_member = class.location().serial() == origin.location().serial();
        let pattern = Self::record_key(written_class(if is_member { origin } else { class }));
        self.records.get(&pattern).copied().filter(|&pattern| pattern != instance)
    }

    pub fn add_record(&mut self, record: Record, class: Option<Cursor<'tu>>) -> RecordId {
        self.unit.records.push(record);
        self.classes.push(class);
        RecordId(self.unit.records.len() as u32 - 1)
    }

    pub fn record_of(&mut self, class: Cursor<'tu>) -> RecordId {
        let class = class.definition().unwrap_or(class);
        let key = Self::record_key(class);
        if let Some(known) = self.records.get(&key) {
            return *known;
        }
        let (is_pattern, is_model) = (key.1 == 0, self.is_model(class));
        let members = if is_model && !is_pattern { Vec::new() } else { written_class(class).children() };
        let is_user_made =
            |kind| !is_model && members.iter().any(|member| member.templated_kind() == kind && !member.is_defaulted());
        let (has_destructor, has_constructor) = (is_user_made(CXCursor_Destructor), is_user_made(CXCursor_Constructor));
        let has_no_data = !is_model && members.iter().all(|member| member.kind() != CXCursor_FieldDecl);
        let name = class.spelling();
        let id = self.add_record(
            Record {
                // Clang names a closure or an unnamed class by its place.
                name: if name.contains('(') { "".into() } else { name.into() },
                bytes: (!class.is_invalid() && !is_pattern).then(|| class.ty().bytes()).flatten(),
                is_union: class.templated_kind() == CXCursor_UnionDecl,
                bases: Vec::new(),
                fields: Vec::new(),
                methods: Vec::new(),
                trivial: !has_constructor && !has_destructor,
                has_destructor,
                lends_shared_memory: has_no_data && self.declarations.declares_shared_memory(class),
            },
            Some(class),
        );
        self.records.insert(key, id);
        self.with_constructors.extend(has_constructor.then_some(id));
        let mut fields = self.inherit(id, &members);
        let own = if is_pattern { members } else { class.ty().fields() };
        self.add_fields(&own, self.unit[id].bytes.map(|_| 0), &mut fields);
        let parts = fields
            .iter()
            .filter_map(|field| if let Type::Record(part) = self.unit[field.ty] { Some(part) } else { None });
        let parts: Vec<RecordId> = parts.chain(self.unit[id].bases.iter().map(|base| base.record)).collect();
        let (trivial, destroys) = (
            parts.iter().all(|part| self.unit[*part].trivial),
            parts.iter().any(|part| self.unit[*part].has_destructor),
        );
        let record = &mut self.unit.records[id.0 as usize];
        record.fields = fields;
        record.trivial &= trivial;
        record.has_destructor |= destroys;
        id
    }

    /// Notes the base classes, and gives their fields.
    fn inherit(&mut self, id: RecordId, members: &[Cursor<'tu>]) -> Vec<Field> {
        let mut written = Vec::new();
        for base in members.iter().filter(|member| member.kind() == CXCursor_CXXBaseSpecifier) {
            let ty = self.ty(base.ty());
            // A template may derive from another instance of itself.
            if let Type::Record(record) = self.unit[ty]
                && !self.lineage(record).contains(&id)
            {
                written.push(WrittenBase { record, ty: base.ty(), is_virtual: base.is_virtual_base() });
            }
        }
        let is_dynamic = members.iter().any(|member| member.is_virtual())
            || written.iter().any(|base| self.dynamic.contains(&base.record));
        self.dynamic.extend(is_dynamic.then_some(id));
        let (bases, mut fields) = (self.place_bases(&written, is_dynamic), Vec::new());
        for base in &bases {
            for field in &self.unit[base.record].fields {
                let offset = base.offset.zip(field.offset).map(|(start, within)| start + within);
                fields.push(Field { offset, ..field.clone() });
            }
        }
        self.unit.records[id.0 as usize].bases = bases;
        fields
    }

    fn add_fields(&mut self, members: &[Cursor<'tu>], start: Option<u64>, fields: &mut Vec<Field>) {
        for &member in members {
            if member.is_class() && member.is_anonymous_record() {
                self.add_fields(&member.children(), None, fields);
            }
            if member.kind() != CXCursor_FieldDecl {
                continue;
            }
            let bit_offset = start.and_then(|start| Some(8 * start + member.field_offset()?));
            let offset = bit_offset.map(|bits| bits / 8);
            if member.ty().declaration().is_some_and(Cursor::is_anonymous_record) {
                self.add_fields(&member.ty().fields(), offset, fields);
                continue;
            }
            let (name, ty): (Name, _) = (member.spelling().into(), self.declared_type(member));
            let shift = bit_offset.map_or(0, |bits| (bits % 8) as u8);
            let bits = member.is_bit_field().then(|| BitField { shift, width: member.bit_width() });
            // A bit-field with no name is padding, which a list in braces skips.
            if bits.is_none() || !name.is_empty() {
                fields.push(Field { name, ty, offset, volatile: is_volatile(member.ty()), bits });
            }
        }
    }

    /// Whether clang's type for a declaration lacks something that its tokens have.
    pub fn needs_tokens(declaration: Cursor) -> bool {
        let mut layers = std::iter::successors(Some(declaration.ty()), |ty| {
            Some(ty.element()).filter(|element| element.kind() != CXType_Invalid)
        });
        declaration.is_invalid() || layers.any(|ty| ty.kind() == CXType_DependentSizedArray)
    }

    /// The type of a field or global.
    pub fn declared_type(&mut self, declaration: Cursor<'tu>) -> TypeId {
        if Self::needs_tokens(declaration) {
            return self
                .detached(declaration, Vec::new(), |body, node| Some(body.type_of_declaration(node)))
                .unwrap_or(TypeId::UNKNOWN);
        }
        self.ty(declaration.ty())
    }

    /// A record and all its bases.
    pub fn lineage(&self, record: RecordId) -> Vec<RecordId> {
        let mut all = vec![record];
        let mut next = 0;
        while let Some(known) = all.get(next) {
            let bases = self.unit[*known].bases.iter().map(|base| base.record);
            let bases: Vec<_> = bases.filter(|base| !all.contains(base)).collect();
            all.extend(bases);
            next += 1;
        }
        all
    }
}

//! Types, as far as values and addresses need them. Typedefs and qualifiers are resolved away.

use serde::{Deserialize, Serialize};

use super::{Expr, FunctionId, Name, RecordId, TypeId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Type {
    /// Dependent, or from a missing header.
    Unknown,
    Void,
    Bool,
    /// Enumerations too.
    Int {
        bytes: u8,
        signed: bool,
    },
    Float {
        bytes: u8,
    },
    Pointer(TypeId),
    Reference(TypeId),
    Array {
        element: TypeId,
        length: Length,
    },
    /// In a pattern, a dependent specialisation names the record of its primary template.
    Record(RecordId),
    Group(Group),
    /// An object whose member functions are collectives of the group, such as CUB's `BlockReduce` and `WarpScan`.
    Collective(Group),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Length {
    Fixed(u64),
    Dependent(Box<Expr>),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Group {
    Grid,
    Cluster,
    Block,
    /// `None` where the size is dependent.
    Tile(Option<u32>),
    Coalesced,
    /// `thread_group`, which may stand for any of the others.
    Any,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub name: Name,
    /// `None` where the layout is dependent or lost.
    pub bytes: Option<u64>,
    pub is_union: bool,
    /// The direct ones, in order.
    pub bases: Vec<Base>,
    /// Inherited fields and those of anonymous members too, in the order of declaration.
    pub fields: Vec<Field>,
    /// The member functions that were lowered, inherited ones last. A pattern lists all of its device members, and
    /// those stand in for any that an instance lacks.
    pub methods: Vec<FunctionId>,
    /// Making or destroying one runs no user code.
    pub trivial: bool,
    pub has_destructor: bool,
    /// It has no data, and a member of it or of a specialisation declares shared memory, as `SharedMemory<T>` does.
    pub lends_shared_memory: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Field {
    pub name: Name,
    pub ty: TypeId,
    pub offset: Option<u64>,
    pub volatile: bool,
    pub bits: Option<BitField>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BitField {
    /// Where it starts in the byte at the field's offset, from the lowest bit.
    pub shift: u8,
    /// `None` where it is dependent.
    pub width: Option<u8>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Base {
    pub record: RecordId,
    /// `None` where the layout is dependent or lost, or has a virtual base.
    pub offset: Option<u64>,
}

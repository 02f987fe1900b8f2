//! The groups and tile masks of a function: each is made once, at its top, unless the function has it already.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Style;
use super::draft::Draft;
use super::header::Header;
use super::syntax::{Body, Kind, Lexed, Node, Text, TokenKind, text, words};
use super::warp::{FULL_MASK, WARP};
use crate::analysis::{Shape, Uniformity};
use crate::assumption::AssumptionId;
use crate::ir::{Group, Intrinsic, Space, Stmt, StmtKind, Storage, Type};
use crate::rules::Rule;
use crate::source::{Loc, Span};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Made {
    Block,
    Tile(u8),
    Mask(u8),
}

#[derive(Default)]
pub struct Groups {
    /// Each name, with its declaration if it is new.
    made: BTreeMap<Made, (String, Option<String>)>,
    pub needs_header: bool,
    pub needs_type_traits: bool,
    pub needs_reduce: bool,
    /// The widest tile that it uses.
    pub widest_tile: u8,
    /// A `coalesced_group` was chosen where a site needs a mask.
    pub misused_partition: bool,
}

impl Groups {
    pub fn reuses(&self, name: &str) -> bool {
        self.made.values().any(|made| made.0 == name)
    }
}

impl<'a> Draft<'a> {
    pub fn shapes(&self) -> impl Iterator<Item = Shape> + use<'a> {
        self.program.facts.functions.get(&self.function.key).into_iter().flat_map(|facts| &facts.shapes).copied()
    }

    /// Whether no warp spans two rows of a block, so that `threadIdx.x` alone gives the lane.
    pub fn has_warps_in_rows(&self) -> bool {
        self.shapes().all(|shape| shape.extents[1..] == [1, 1] || shape.extents[0] % u32::from(WARP) == 0)
    }

    pub fn body_is_opaque(&self) -> bool {
        !self.speller.sources.bytes(self.function.body.loc.span).starts_with(b"{")
            || self.function.body.loc.in_macro.is_some()
    }

    /// Whether the host compiler takes all of the function as it is, so that it may not name a warp.
    pub fn is_host_code(&self) -> bool {
        let is_for_device = |word: &[u8]| {
            matches!(word, b"__CUDA_ARCH__" | b"threadIdx" | b"__shared__")
                || str::from_utf8(word).is_ok_and(|name| Intrinsic::named(name).is_some())
        };
        self.function.space == Space::HostDevice
            && !words(self.speller.sources.bytes(self.function.span)).any(is_for_device)
    }

    pub fn header(&self) -> Rc<Header> {
        self.program.headers.of(self.function.span.file)
    }

    pub fn rests_on_guess(&self) -> bool {
        self.shapes().next().is_none() || self.program.facts.functions[&self.function.key].rests_on_guess
    }

    pub fn has_whole_tiles(&self, size: u8) -> bool {
        !self.rests_on_guess() && self.shapes().all(|shape| shape.threads() % u32::from(size) == 0)
    }

    /// Whether groups may be used with an assumption, for code that nothing else can stand for.
    pub fn can_assume_tile(&self, size: u8) -> bool {
        let mut proved = self.shapes().filter(|shape| shape.proved);
        self.can_declare_groups() && self.can_make_tile() && proved.all(|shape| shape.threads() % u32::from(size) == 0)
    }

    fn can_declare_groups(&self) -> bool {
        self.function.key.in_macro.is_none() && self.header().is_usable
    }

    /// Whether groups can be used at no risk, for a rewrite that does as well without them.
    pub fn has_plain_groups(&self) -> bool {
        self.program.input.style == Style::Groups && self.can_declare_groups() && !self.header().needs_newer_dialect
    }

    /// Making a tile is a collective of the block, so all of it must enter the function.
    fn can_make_tile(&self) -> bool {
        let facts = self.program.facts.functions.get(&self.function.key);
        let has_unknown_callers =
            facts.is_none_or(|it| it.suppositions.iter().any(|it| it.id == AssumptionId::Callers));
        match self.function.space {
            Space::Kernel => true,
            Space::HostDevice => false,
            Space::Device if has_unknown_callers && !self.program.holds_barrier(self.function.key) => false,
            Space::Device => self.has_idle_threads || self.program.entry(self.function, true) == Uniformity::Block,
        }
    }

    /// Whether a tile is safe, and so the first choice. Otherwise an intrinsic does the same and assumes nothing.
    pub fn can_use_tile(&self, size: u8) -> bool {
        let findings = self.program.input.findings;
        if self.causes.iter().any(|&cause| findings[cause].rule == Rule::RawSyncIntrinsic) {
            return self.program.input.style == Style::Groups && self.can_assume_tile(size);
        }
        let is_at_hand = self.can_make_tile() || self.existing(Group::Tile(Some(size.into()))).is_some();
        self.has_plain_groups() && self.has_whole_tiles(size) && is_at_hand
    }

    /// Whether a site sees none of the function's variables, so that a tile for it would be made on the spot.
    pub fn is_out_of_reach(&self, site: Loc) -> bool {
        site.in_macro.is_some() || !self.function.body.loc.span.contains(site.span) || self.body_is_opaque()
    }

    pub fn namespace(&mut self) -> String {
        self.groups.needs_header = true;
        self.header().namespace.clone()
    }

    /// Whether the text of a constant means the same at the top of the function.
    pub fn is_global_constant(&self, text: Span) -> bool {
        let head = Span { end: self.function.body.loc.span.start, ..self.function.span };
        let is_template = self.function.templating != crate::ir::Templating::Plain;
        self.speller.sources.tokens(text).all(|token| {
            let is_macro = self
                .unit
                .macros
                .iter()
                .any(|known| known.name.as_bytes() == token.text && !self.function.span.contains(known.span));
            let is_upper = token.text.iter().all(|byte| !byte.is_ascii_lowercase());
            token.kind != TokenKind::Word || (is_macro && is_upper && !is_template && !head.contains(text))
        })
    }

    /// A variable of that type that the whole body can use.
    fn existing(&self, group: Group) -> Option<String> {
        let StmtKind::Block(stmts) = &self.function.body.kind else { return None };
        let leading = stmts.iter().map_while(|stmt| match stmt {
            Stmt { kind: StmtKind::Decl(all), .. } => {
                let mut has_site = false;
                crate::ir::Node::Stmt(stmt).walk(&mut |part| {
                    let loc = super::loc_of(part);
                    has_site |= self.tasks.contains_key(&loc)
                        || self.hazards.iter().any(|&at| self.program.facts.hazards[at].first.expr == loc);
                });
                (!has_site).then_some(all)
            }
            _ => None,
        });
        let mut all = self.function.params.iter().copied().chain(leading.flatten().map(|declarator| declarator.var));
        let found = all.find(|var| {
            let ty = self.unit[*var].ty;
            let ty = if let Type::Reference(inner) = self.unit[ty] { inner } else { ty };
            let is_hidden = self
                .effects
                .variables
                .keys()
                .any(|other| other != var && self.unit[*other].name == self.unit[*var].name);
            let is_own =
                matches!(self.unit[*var].storage, Storage::Local | Storage::Param) && !self.unit[*var].name.is_empty();
            matches!(self.unit[ty], Type::Group(own) if own == group) && is_own && !is_hidden
        });
        found.filter(|_| !self.has_idle_threads).map(|var| self.unit[var].name.to_string())
    }

    fn made(&mut self, key: Made, stems: &[&str], ty: &str, value: String, inline: bool) -> Text<'a> {
        // The host pass of a `__host__ __device__` function sees only what is outside its `#if`.
        if inline || self.function.space == Space::HostDevice {
            return text![value];
        }
        if !self.groups.made.contains_key(&key) {
            let stem = stems.iter().find(|stem| self.is_available(stem)).unwrap_or(&stems[0]);
            let name = self.reserve(stem);
            let ty = if self.program.input.dialect == Some(3) || matches!(key, Made::Mask(_)) { ty } else { "auto" };
            self.groups.made.insert(key.clone(), (name.clone(), Some(format!("const {ty} {name} = {value};"))));
        }
        text![&*self.groups.made[&key].0]
    }

    fn reuse(&mut self, key: Made, group: Group, inline: bool) -> Option<Text<'a>> {
        let name = self
            .existing(group)
            .filter(|_| !inline && self.groups.made.get(&key).is_none_or(|made| made.1.is_none()))?;
        self.groups.made.insert(key, (name.clone(), None));
        Some(text![name])
    }

    pub fn block(&mut self, inline: bool) -> Text<'a> {
        self.reuse(Made::Block, Group::Block, inline).unwrap_or_else(|| {
            let namespace = self.namespace();
            let (ty, value) = (format!("{namespace}::thread_block"), format!("{namespace}::this_thread_block()"));
            self.made(Made::Block, &["block", "cta"], &ty, value, inline)
        })
    }

    /// `spelled` is the user's own name for the size.
    pub fn tile(&mut self, size: u8, spelled: Option<Span>, inline: bool) -> Text<'a> {
        self.reuse(Made::Tile(size), Group::Tile(Some(size.into())), inline).unwrap_or_else(|| {
            self.groups.widest_tile = self.groups.widest_tile.max(size);
            let namespace = self.namespace();
            let count = spelled
                .map_or(size.to_string(), |span| String::from_utf8_lossy(self.speller.sources.bytes(span)).into());
            let value = format!("{namespace}::tiled_partition<{count}>({namespace}::this_thread_block())");
            let numbered = format!("tile{size}");
            let stems = if size == WARP { vec!["warp", "tile32"] } else { vec![&*numbered] };
            self.made(Made::Tile(size), &stems, &format!("{namespace}::thread_block_tile<{count}>"), value, inline)
        })
    }

    /// The mask of the caller's own aligned group.
    pub fn tile_mask(&mut self, size: u8, inline: bool) -> Text<'a> {
        if size == WARP {
            return text![FULL_MASK];
        }
        self.needs_shapes = true;
        let rank = if self.has_warps_in_rows() {
            "threadIdx.x"
        } else {
            "(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z))"
        };
        let value = format!("{:#x}u << ({rank} & {})", (1u32 << size) - 1, WARP - size);
        self.made(Made::Mask(size), &[&format!("mask{size}")], "unsigned", value, inline)
    }

    pub fn declare_groups(&self, body: &mut Body<'a>) {
        let at = Span { end: self.function.body.loc.span.start, ..self.function.body.loc.span };
        // Tiles are cut from the block, where that is new too.
        let block = self.groups.made.get(&Made::Block).filter(|block| block.1.is_some());
        let call = format!("({}::this_thread_block())", self.program.headers.of(at.file).namespace);
        let from_block =
            |text: &String| block.map_or_else(|| text.clone(), |block| text.replace(&call, &format!("({})", block.0)));
        let declarations = self.groups.made.values().filter_map(|made| made.1.as_ref()).map(from_block);
        let declarations = declarations.map(|text| Node::new(Kind::Simple { text: text![text], stmt: None }, at));
        body.nodes.splice(..0, declarations);
    }
}

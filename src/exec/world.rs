//! What global memory holds before a launch. It is made up page by page, when a run first touches it, and all runs of
//! one input share it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::layout::{Kind, Layouts, Ty};
use super::number::{Scalar, mix};
use super::program::{Global, Program, global_region, offset_of, region_of, start_of};
use crate::ir::Name;
use crate::warp::WARP_SIZE;

pub const PAGE_BYTES: usize = 128;
pub type PageBytes = [u8; PAGE_BYTES];

/// The numbers that an array is filled with. Floats get a fraction too, so that the order of a sum shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    /// From 0 to one less than this.
    Below(u32),
    /// From 1 to this.
    UpTo(u32),
    /// From minus this to this.
    Around(u32),
    /// Mostly this or a neighbour of it, as a test for one value needs.
    Beside(i64),
    /// Each index times this, as offsets are.
    Ascending(u32),
    /// Each index once, not far from its own place.
    Permuted,
    /// Zeros, with a few small numbers.
    Sparse,
    /// Any bits of an integer.
    Wide,
    Zeros,
}

/// Something that a recipe can set apart from the rest.
#[derive(Clone, Copy, Debug)]
pub enum Knob {
    /// By its region.
    Array(u64),
    /// An integer in a variable or a class, by its address.
    Field(u64),
}

#[derive(Clone, Debug, Default)]
pub struct Recipe {
    pub seed: u64,
    /// Each array takes one of these.
    pub data: Vec<Data>,
    /// Each integer in a parameter or in a variable that is no array takes one of these.
    pub sizes: Vec<i64>,
    /// The knobs that are set.
    pub arrays: BTreeMap<u64, Data>,
    pub fields: BTreeMap<u64, i64>,
}

struct Region<'p> {
    name: Name,
    layouts: &'p Layouts,
    element: Ty,
    /// `None` behind a pointer.
    bytes: Option<u64>,
    holds_sizes: bool,
    given: Option<Vec<u8>>,
}

pub struct World<'p> {
    /// Those of the pages that have been made.
    pub knobs: Vec<Knob>,
    recipe: Recipe,
    regions: FxHashMap<u64, Region<'p>>,
    pages: FxHashMap<u64, PageBytes>,
}

impl<'p> World<'p> {
    pub fn new(recipe: Recipe) -> World<'p> {
        World { knobs: Vec::new(), recipe, regions: FxHashMap::default(), pages: FxHashMap::default() }
    }

    /// Adds the parameters and the variables of a program, unless another version of it has.
    pub fn declare(&mut self, program: &'p Program) {
        let layouts = &program.layouts;
        for Global { name, region, ty, initial } in program.parameters.iter().chain(&program.globals) {
            self.regions.entry(*region).or_insert_with(|| Region {
                name: name.clone(),
                layouts,
                element: layouts.innermost(*ty),
                bytes: Some(layouts.bytes(*ty)).filter(|bytes| *bytes > 0),
                holds_sizes: !matches!(layouts[*ty], Kind::Array { .. }),
                given: initial.clone(),
            });
        }
    }

    /// Gives a region that has been declared the bytes that it starts with. The rest are zeros.
    pub fn set(&mut self, address: u64, bytes: &[u8]) {
        if let Some(region) = self.regions.get_mut(&region_of(address)) {
            region.given = Some(bytes.to_vec());
        }
    }

    /// Adds an array of this size, and gives its address.
    pub fn allocate(&mut self, program: &'p Program, bytes: u64) -> u64 {
        let region = global_region(mix(self.regions.len() as u64, 0));
        let (layouts, element, bytes) = (&program.layouts, Ty::VOID, Some(bytes));
        self.regions
            .insert(region, Region { name: "".into(), layouts, element, bytes, holds_sizes: false, given: None });
        start_of(region)
    }

    /// The size of a region, which is `Some(None)` if it has no known end.
    pub fn size_of(&self, region: u64) -> Option<Option<u64>> {
        Some(self.regions.get(&region)?.bytes)
    }

    /// An address as the source would name it: `out[12]`.
    pub fn describe(&self, address: u64) -> String {
        let Some(region) = self.regions.get(&region_of(address)) else { return "memory".into() };
        let stride = region.layouts.bytes(region.element).max(1);
        match region.bytes {
            Some(bytes) if bytes == stride => region.name.to_string(),
            _ => format!("{}[{}]", region.name, offset_of(address).div_euclid(stride as i64)),
        }
    }

    /// `hint` is the type of the access, which serves where the pointer's own says nothing.
    pub fn page(&mut self, start: u64, hint: Scalar) -> PageBytes {
        if let Some(page) = self.pages.get(&start) {
            return *page;
        }
        let page = self.make_page(start, hint);
        self.pages.insert(start, page);
        page
    }

    fn make_page(&mut self, start: u64, hint: Scalar) -> PageBytes {
        let mut page = [0; PAGE_BYTES];
        let (id, first) = (region_of(start), offset_of(start));
        let Some(region) = self.regions.get(&id) else { return page };
        if let Some(given) = &region.given {
            let rest = given.get(first as usize..).unwrap_or_default();
            let length = rest.len().min(PAGE_BYTES);
            page[..length].copy_from_slice(&rest[..length]);
            return page;
        }
        let (layouts, name, holds_sizes) = (region.layouts, region.name.clone(), region.holds_sizes);
        let is_untyped = layouts.bytes(region.element) <= 1 && region.bytes.is_none();
        let element = if is_untyped { Ty::of(hint) } else { region.element };
        let end = region.bytes.map_or(i64::MAX, |bytes| bytes as i64).min(first + PAGE_BYTES as i64);
        let stride = layouts.bytes(element).max(1) as i64;
        if !holds_sizes && !self.knobs.iter().any(|knob| matches!(knob, Knob::Array(known) if *known == id)) {
            self.knobs.push(Knob::Array(id));
        }
        for index in first.div_euclid(stride)..=(end - 1).div_euclid(stride) {
            // What a pointer to a class points at is often one object of settings.
            let has_fields = holds_sizes || index == 0 && matches!(layouts[element], Kind::Record(_));
            layouts.leaves(element, &name, index * stride, &(first..end), &mut |offset, leaf, field| {
                let address = start.wrapping_add_signed(offset - first);
                let is_field = has_fields && matches!(layouts[leaf], Kind::Number(it) if !it.is_float());
                let named = is_field.then(|| warp_constant(field)).flatten();
                self.knobs.extend((is_field && named.is_none()).then_some(Knob::Field(address)));
                let bits = match layouts[leaf] {
                    Kind::Number(Scalar::Bool) if let Some(set) = self.recipe.fields.get(&address) => *set as u64 & 1,
                    _ if let Some(set) = named.or(self.recipe.fields.get(&address).copied()) => set as u64,
                    Kind::Pointer(element) => {
                        let (region, name) = (global_region(mix(address, 1)), name.clone());
                        let pointee = Region { name, layouts, element, bytes: None, holds_sizes: false, given: None };
                        self.regions.entry(region).or_insert(pointee);
                        start_of(region)
                    }
                    Kind::Number(scalar) if holds_sizes => self.recipe.size(address, scalar),
                    Kind::Number(scalar) => self.recipe.datum(address, index, scalar),
                    _ => 0,
                };
                let room = &mut page[(offset - first) as usize..];
                let length = room.len().min(layouts.bytes(leaf) as usize);
                room[..length].copy_from_slice(&bits.to_le_bytes()[..length]);
            });
        }
        page
    }
}

/// Some programs pass the warp's width in with their settings. With any other value, they race.
fn warp_constant(field: &str) -> Option<i64> {
    let (name, width) = (field.to_ascii_lowercase().replace('_', ""), WARP_SIZE as i64);
    match name.strip_prefix("warp")? {
        "size" | "width" => Some(width),
        "mask" => Some(width - 1),
        "bits" | "shift" => Some(width.ilog2().into()),
        _ => None,
    }
}

impl Recipe {
    fn size(&self, address: u64, scalar: Scalar) -> u64 {
        let random = mix(self.seed, address);
        match scalar {
            Scalar::Bool => random & 1,
            _ if scalar.is_float() => scalar.from_f64((random % 4000 + 1) as f64 / 997.0),
            _ => self.sizes.get(random as usize % self.sizes.len().max(1)).map_or(0, |size| *size as u64),
        }
    }

    fn datum(&self, address: u64, index: i64, scalar: Scalar) -> u64 {
        let (random, of_region) = (mix(self.seed, address), mix(self.seed, region_of(address)));
        let below = |limit: u32| (random % u64::from(limit.max(1))) as i64;
        let data = *self.arrays.get(&region_of(address)).unwrap_or(&self.data[of_region as usize % self.data.len()]);
        let whole = match data {
            Data::Below(limit) => below(limit),
            Data::UpTo(limit) => 1 + below(limit),
            Data::Around(limit) => below(2 * limit + 1) - i64::from(limit),
            Data::Beside(mark) => [mark, mark, mark.wrapping_sub(1), mark.wrapping_add(1), 1][below(5) as usize],
            Data::Ascending(step) => index * i64::from(step),
            Data::Permuted => index ^ ((of_region >> 8) % 3 + 1) as i64,
            Data::Sparse if random >> 20 & 7 == 0 => 1 + below(3),
            Data::Sparse | Data::Zeros => return 0,
            Data::Wide if scalar.is_float() => random as i64 >> 44,
            Data::Wide => random as i64,
        };
        let fraction = if matches!(data, Data::Beside(_)) { 0.0 } else { (random >> 32) as f64 / f64::from(u32::MAX) };
        let real = whole as f64 + fraction;
        match scalar {
            Scalar::Bool => random >> 40 & 1,
            Scalar::F32 => (real as f32).to_bits().into(),
            Scalar::F64 => real.to_bits(),
            Scalar::F16 => scalar.from_f64(real / 16.0),
            _ => whole as u64,
        }
    }
}

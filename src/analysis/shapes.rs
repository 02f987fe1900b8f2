//! Block shapes: the proved ones, or the likely ones for a root whose launches do not say.

use super::domain::Threads;
use super::roots::Root;
use super::survey::Survey;
use super::{Options, Shape, guesses};
use crate::ir::{Length, Type, Unit};
use crate::warp::{MOST_THREADS, WARP_SIZE};

/// A shape to try. With `attested`, something in the source shows that the block has more than one warp.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub shape: Shape,
    pub attested: bool,
}

pub enum Shapes {
    /// Each must be run.
    Proved(Vec<Shape>),
    /// The first that overflows no shared array stands.
    Guessed(Vec<Attempt>),
}

pub fn of(unit: &Unit, survey: &Survey, root: &Root, options: &Options) -> Shapes {
    let function = &unit[root.function];
    // A launch past the kernel's bound would fail, so it is that of another kernel of the same name.
    let most_threads = function.launch_bound.unwrap_or(u32::MAX).clamp(1, MOST_THREADS as u32);
    let is_legal = |extents: [u32; 3]| {
        (1..=most_threads).contains(&extents.iter().fold(1u32, |threads, &extent| threads.saturating_mul(extent)))
    };
    let stated = match root.block {
        [Some(x), Some(y), Some(z)] => vec![[x, y, z]],
        _ => options.kernel_shapes.get(&*function.name).unwrap_or(&options.shapes).clone(),
    };
    let proved: Vec<Shape> = stated
        .into_iter()
        .filter(|&extents| is_legal(extents))
        .map(|extents| Shape { extents, proved: true })
        .collect();
    if !proved.is_empty() {
        return Shapes::Proved(proved);
    }
    let pattern_values = function
        .template_params
        .iter()
        .zip(&root.template_args)
        .filter_map(|(param, value)| Some((unit[(*param)?].name.clone(), (*value)?)));
    let named = function
        .template_values
        .iter()
        .cloned()
        .chain(pattern_values)
        .find(|(name, _)| guesses::names_block_size(name));
    let mut known: [Option<u32>; 3] = std::array::from_fn(|axis| root.block[axis].or(root.block_hint[axis]));
    // Host code often starts from a tiny size and raises it, and a template's argument knows better than a default.
    if known.iter().flatten().fold(1u32, |threads, &extent| threads.saturating_mul(extent)) < 32
        || named.is_some() && known[1] == Some(1)
    {
        known = root.block;
    }
    let [_, has_rows, has_layers] =
        std::array::from_fn(|axis| known[axis].map_or(survey[root.function].uses.thread[axis], |extent| extent > 1));
    let arrays = shared_arrays(unit, survey, root);
    let stated_threads = named.and_then(|(_, value)| u32::try_from(value).ok()).or(function.launch_bound);
    let mut guesses: Vec<([u32; 3], bool)> = Vec::new();
    if has_rows || has_layers {
        let unpadded = |length: u64| 1u32 << length.clamp(1, 1024).ilog2();
        let layers = if has_layers { 4 } else { 1 };
        let tiles = arrays.iter().filter_map(|lengths| {
            lengths.last_chunk().filter(|[rows, columns]| *rows > 1 && (8..=36).contains(columns))
        });
        guesses.extend(tiles.map(|&[rows, columns]| {
            ([unpadded(columns), unpadded(rows).min(1024 / layers / unpadded(columns)), layers], false)
        }));
        guesses.extend(
            [[32, 8], [32, 4], [16, 16], [32, 2], [16, 4], [8, 8], [32, 1], [4, 4]]
                .map(|[x, y]| ([x, if has_rows { y } else { 1 }, layers], false)),
        );
    } else {
        guesses.extend(stated_threads.map(|threads| ([threads, 1, 1], true)));
        let mut sizes: Vec<u32> =
            arrays.iter().flatten().map(|&length| length.min(256) as u32).filter(|length| length % 32 == 0).collect();
        sizes.extend([256, 128, 64, 32, 16, 8]);

        let is_attested = |threads: u32| arrays.iter().flatten().any(|&length| length == u64::from(threads));
        sizes.sort_by_key(|&threads| std::cmp::Reverse((threads >= 64 && is_attested(threads), threads)));
        guesses.extend(sizes.into_iter().map(|threads| ([threads, 1, 1], is_attested(threads))));
    }
    let mut attempts: Vec<Attempt> = Vec::new();
    let with =
        |given: [Option<u32>; 3], extents: [u32; 3]| std::array::from_fn(|axis| given[axis].unwrap_or(extents[axis]));
    let hinted = guesses.iter().map(|&(extents, attested)| (with(known, extents), attested || known[0].is_some()));
    // A hint may belong to another instance of the template.
    let unhinted = guesses.iter().map(|&(extents, _)| (with(root.block, extents), false));
    let last_resort = ([most_threads.min(WARP_SIZE as u32), 1, 1], false);
    for (extents, attested) in hinted.chain(unhinted).chain([last_resort]).filter(|&(extents, _)| is_legal(extents)) {
        if !attempts.iter().any(|known| known.shape.extents == extents) {
            attempts.push(Attempt { shape: Shape { extents, proved: false }, attested });
        }
    }
    Shapes::Guessed(attempts)
}

/// The lengths of each shared array that the root can reach, outermost first.
fn shared_arrays(unit: &Unit, survey: &Survey, root: &Root) -> Vec<Vec<u64>> {
    let variables = survey.closure(root.function).into_iter().flat_map(|function| &survey[function].shared);
    let lengths = |mut ty| {
        let mut lengths = Vec::new();
        while let Type::Array { element, length: Length::Fixed(length) } = unit[ty] {
            lengths.push(length);
            ty = element;
        }
        lengths
    };
    variables.map(|&var| lengths(unit[var].ty)).collect()
}

impl Shape {
    pub(super) fn describe(self) -> String {
        match self.extents {
            [x, 1, 1] => format!("a block of {x}"),
            [x, y, 1] => format!("a block of {x} x {y}"),
            [x, y, z] => format!("a block of {x} x {y} x {z}"),
        }
    }

    /// One word for each of the block's warps.
    pub(super) fn words(self, threads: Threads) -> Vec<u32> {
        threads.0[..self.threads().div_ceil(WARP_SIZE as u32) as usize].to_vec()
    }
}

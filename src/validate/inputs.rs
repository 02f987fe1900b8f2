//! Makes up the inputs of a kernel. What a launch proves is kept, and the rest varies from one input to the next.

use super::Terms;
use crate::exec::{Choices, Data, Grid, Kind, Knob, Program, Recipe, Scalar, mix};
use crate::ir::{FunctionId, Launch, Name, Unit};
use crate::warp::{MOST_THREADS, WARP_SIZE};

/// One of each kind of data.
pub const USUAL_INPUTS: usize = 12;
const WARP: u32 = WARP_SIZE as u32;
/// The shapes that are tried where no launch gives one, for code that looks at one, two and three axes.
const SHAPES: [&[[u32; 3]]; 3] = [
    &[[128, 1, 1], [256, 1, 1], [32, 1, 1], [64, 1, 1], [512, 1, 1], [1024, 1, 1]],
    &[[32, 4, 1], [16, 16, 1], [32, 8, 1], [64, 2, 1], [8, 8, 1], [32, 32, 1], [128, 1, 1]],
    &[[32, 2, 2], [8, 4, 4], [16, 16, 1], [32, 8, 1], [8, 8, 8]],
];
/// After each input that was too large to run.
const MOST_TRIPS: [Option<u32>; 3] = [None, Some(8), Some(2)];
const PARTIAL_WIDTHS: [u32; 3] = [48, 40, 16];

#[derive(Clone)]
pub struct Input {
    /// Which of the usual ones it is, or comes from.
    number: usize,
    pub grid: Grid,
    pub recipe: Recipe,
    /// For each parameter that is an integer.
    pub arguments: Vec<Option<i64>>,
    pub choices: Choices,
    /// The block's shape, the open constants and the launch's constant arguments are ones that the program has.
    pub is_real_shape: bool,
    /// So are all the integer arguments.
    pub is_real_launch: bool,
}

/// A seeded stream of choices.
pub struct Dice(pub u64);

impl Dice {
    fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        self.0 = mix(self.0, 1);
        among[self.0 as usize % among.len()]
    }
}

pub struct Inputs<'u> {
    unit: &'u Unit,
    kernel: FunctionId,
    launches: Vec<&'u Launch>,
    terms: &'u Terms,
    /// How many inputs were too large to run. Later ones are smaller for it.
    pub too_large: u32,
    /// Of the guesses on which the original had a result, the one that ran the most code. Most later inputs keep it.
    pub workable: Option<([u32; 3], Choices)>,
}

impl<'u> Inputs<'u> {
    pub fn new(unit: &'u Unit, kernel: FunctionId, terms: &'u Terms) -> Inputs<'u> {
        let mut launches: Vec<&Launch> = Vec::new();
        for launch in unit.launches.iter().filter(|launch| launch.kernel == kernel) {
            let facts = |it: &Launch| (it.block, it.block_hint, it.template_args.clone(), it.args.clone());
            if !launches.iter().any(|known| facts(known) == facts(launch)) {
                launches.push(launch);
            }
        }
        Inputs { unit, kernel, launches, terms, too_large: 0, workable: None }
    }

    pub fn launch_count(&self) -> usize {
        self.launches.len().max(1)
    }

    /// `sample` is the kernel, lowered with any choices.
    pub fn make(&self, number: usize, sample: &Program) -> Input {
        let (round, mut dice) = (number / self.launch_count(), Dice(number as u64));
        let launch = self.launches.get(number % self.launch_count()).copied();
        let (mut block, is_proved) = self.block(launch, round, sample);
        let (mut choices, are_proved) = self.choices(launch, round, block, sample, &mut dice);
        if let Some(workable) = self.workable.as_ref().filter(|_| self.launches.len() <= 1 && round % 2 == 1) {
            (block, choices) = workable.clone();
        }
        choices.most_trips = MOST_TRIPS.get(self.too_large as usize).copied().unwrap_or(Some(1));
        let size = std::array::from_fn(|axis| {
            let proved = launch.and_then(|launch| launch.grid[axis]).filter(|extent| *extent > 0);
            proved.unwrap_or(if axis == 0 && self.too_large == 0 { 2 - round as u32 % 2 } else { 1 })
        });
        let mut blocks = vec![[0; 3], size.map(|extent| extent - 1)];
        if size.iter().product::<u32>() > 2 && round % 2 == 1 {
            blocks[0] = size.map(|extent| (extent - 1) / 2);
        }
        blocks.dedup();
        blocks.truncate(if self.too_large == 0 { 2 } else { 1 });
        // With no barrier, one warp is much like the next.
        let most_warps = (self.too_large > 0 && !sample.has_barrier()).then_some(2);
        let grid = Grid { block, size, blocks, most_warps };

        let sizes = self.sizes(round, &grid, sample, &mut dice);
        let (mut arguments, mut is_real_launch) = (Vec::new(), is_proved && are_proved);
        for (position, parameter) in sample.parameters.iter().enumerate() {
            let Kind::Number(scalar) = sample.layouts[parameter.ty] else {
                arguments.push(None);
                continue;
            };
            let proved = launch.and_then(|launch| *launch.args.get(position)?);
            is_real_launch &= proved.is_some() || scalar.is_float();
            let guess = match scalar {
                Scalar::Bool => dice.pick(&[0, 1]),
                _ => fitted(dice.pick(&sizes), launch, position, block),
            };
            arguments.push(proved.or((!scalar.is_float()).then_some(guess)));
        }
        let marks = Vec::from_iter(arguments.iter().flatten().chain(&sample.thresholds).copied());
        let recipe = Recipe { seed: number as u64, data: data(round, &marks, &mut dice), sizes, ..Recipe::default() };
        Input { number, grid, recipe, arguments, choices, is_real_shape: is_proved && are_proved, is_real_launch }
    }

    /// The same input with each made-up integer argument in turn so large that, as a stride, it keeps rows apart.
    pub fn with_long_strides(&self, from: &Input) -> Vec<Input> {
        // A multiple of the usual moduli, so that an index which wraps at one stays where it was.
        const LONG: i64 = 64 * 3 * 5 * 7;
        let launch = self.launches.get(from.number % self.launch_count());
        let is_made_up = |at: &usize| launch.is_none_or(|launch| launch.args.get(*at).is_none_or(Option::is_none));
        let short = (0..from.arguments.len()).filter(|at| from.arguments[*at].is_some_and(|it| it < LONG));
        let lengthened = |at: usize| {
            let mut input = from.clone();
            input.arguments[at] = from.arguments[at].map(|short| LONG + short.rem_euclid(LONG));
            input
        };
        short.filter(is_made_up).map(lengthened).collect()
    }

    /// An input with one to three things changed.
    pub fn varied(&self, from: &Input, knobs: &[Knob], keeps_launch: bool, sample: &Program, dice: &mut Dice) -> Input {
        let launch = self.launches.get(from.number % self.launch_count()).copied().filter(|_| keeps_launch);
        let is_open = |at: &usize| launch.is_none_or(|launch| launch.args.get(*at).is_none_or(Option::is_none));
        let open = Vec::from_iter((0..from.arguments.len()).filter(|at| from.arguments[*at].is_some()).filter(is_open));
        let mut sizes = size_pool(&from.grid, sample);
        sizes.extend([0, 1, 2, 4]);
        sizes.extend(sample.thresholds.iter().flat_map(|mark| [*mark, mark.saturating_mul(3)]).filter(|it| *it < 4096));
        let turns = Vec::from_iter(0..open.len() + knobs.len());
        let mut input = Input { is_real_launch: false, ..from.clone() };
        input.is_real_shape &= keeps_launch;
        for _ in (0..dice.pick(&[1, 1, 2, 3])).filter(|_| !turns.is_empty()) {
            let (turn, size) = (dice.pick(&turns), dice.pick(&sizes).max(0));
            match turn.checked_sub(open.len()).map(|at| knobs[at]) {
                None => {
                    let is_flag =
                        matches!(sample.layouts[sample.parameters[open[turn]].ty], Kind::Number(Scalar::Bool));
                    let value = if is_flag { size & 1 } else { fitted(size, launch, open[turn], from.grid.block) };
                    input.arguments[open[turn]] = Some(value);
                }
                Some(Knob::Field(address)) => drop(input.recipe.fields.insert(address, size)),
                Some(Knob::Array(region)) => {
                    let round = dice.pick(&Vec::from_iter(0..2 * USUAL_INPUTS));
                    let kinds = data(round, &sample.thresholds, dice);
                    input.recipe.arrays.insert(region, dice.pick(&kinds));
                }
            }
        }
        input
    }

    /// The block's shape, and whether the program or its user says so.
    fn block(&self, launch: Option<&Launch>, round: usize, sample: &Program) -> ([u32; 3], bool) {
        let (proved, hints) = launch.map_or(([None; 3], [None; 3]), |launch| (launch.block, launch.block_hint));
        let fits =
            |shape: &[u32; 3]| (1..=MOST_THREADS as u64).contains(&shape.iter().map(|it| u64::from(*it)).product());
        if let [Some(x), Some(y), Some(z)] = proved
            && fits(&[x, y, z])
        {
            return ([x, y, z], true);
        }
        if !self.terms.shapes.is_empty() {
            return (self.terms.shapes[round % self.terms.shapes.len()], true);
        }
        let bound = self.unit[self.kernel].launch_bound;
        let mut family = SHAPES[sample.block_axes() - 1].to_vec();
        family.splice(0..0, bound.filter(|_| sample.block_axes() == 1).map(|bound| [bound, 1, 1]));
        // A block often has a thread for each element of a shared array.
        let lengths = sample.shared_lengths.iter().map(|length| [*length, 1, 1]);
        let fitting = Vec::from_iter(lengths.filter(|shape| sample.block_axes() == 1 && !family.contains(shape)));
        family.splice(0..0, fitting.into_iter().filter(|[length, ..]| length.is_multiple_of(WARP)).take(2));
        if hints.iter().any(Option::is_some) {
            family.insert(0, hints.map(|hint| hint.unwrap_or(1)));
        }
        if self.terms.tries_partial_warps {
            family.extend(PARTIAL_WIDTHS.map(|width| [width, 1, 1]));
        }
        for shape in &mut family {
            *shape = std::array::from_fn(|axis| proved[axis].unwrap_or(shape[axis]));
        }
        let threads = |shape: &[u32; 3]| shape.iter().product::<u32>();
        family.retain(|shape| fits(shape) && bound.is_none_or(|bound| threads(shape) <= bound));
        if !self.terms.tries_partial_warps && family.iter().any(|shape| threads(shape) % WARP == 0) {
            family.retain(|shape| threads(shape) % WARP == 0);
        }
        let turn = if self.workable.is_some() { round / 2 } else { round };
        (family.get(turn % family.len().max(1)).copied().unwrap_or([WARP, 1, 1]), false)
    }

    /// The values of the open constants, and whether the launch gives them all.
    fn choices(
        &self,
        launch: Option<&Launch>,
        round: usize,
        block: [u32; 3],
        sample: &Program,
        dice: &mut Dice,
    ) -> (Choices, bool) {
        let mut constants: Vec<(Name, i64)> = Vec::new();
        let given = launch.map_or(&[][..], |launch| &launch.template_args);
        for (parameter, value) in self.unit[self.kernel].template_params.iter().zip(given) {
            constants
                .extend(parameter.zip(*value).map(|(parameter, value)| (self.unit[parameter].name.clone(), value)));
        }
        let (proved, threads) = (constants.len(), i64::from(block.iter().product::<u32>()));
        for (name, is_flag) in &sample.open_constants {
            let value = match is_flag {
                true => dice.pick(&[0, 1]),
                false if round < 2 => threads,
                false => dice.pick(&[threads, threads, threads, block[0].into(), WARP.into(), 1, 2, 4]),
            };
            if !constants.iter().any(|(known, _)| known == name) {
                constants.push((name.clone(), value));
            }
        }
        let are_proved = constants.len() == proved;
        (Choices { constants, floats: sample.has_guesses && round % 4 == 2, most_trips: None }, are_proved)
    }

    fn sizes(&self, round: usize, grid: &Grid, sample: &Program, dice: &mut Dice) -> Vec<i64> {
        let (width, threads) = (i64::from(grid.block[0]), i64::from(grid.threads()));
        let (all, pool) = (threads_in_all(grid), size_pool(grid, sample));
        match round {
            _ if self.too_large > 0 && round.is_multiple_of(2) => vec![dice.pick(&[2, 3, 5, 19])],
            _ if self.too_large > 0 => vec![0, 1, 2, 4, dice.pick(&[19, 45, width])],
            0 => vec![(all - 13).max(5)],
            1 => vec![(threads / 2 + 5).min(45)],
            2 => vec![all],
            3 => vec![19, 3, 2 * all + 7],
            USUAL_INPUTS.. if round % 2 == 1 && !sample.thresholds.is_empty() => {
                vec![dice.pick(&sample.thresholds).min(1 << 20), dice.pick(&pool)]
            }
            _ => vec![dice.pick(&pool), dice.pick(&pool), dice.pick(&[0, 1, 2, 4])],
        }
    }
}

fn threads_in_all(grid: &Grid) -> i64 {
    i64::from(grid.threads()) * i64::from(grid.size[0].min(4))
}

/// Numbers that a size may be: ones that fill the grid, part a block, part a warp, or lie beside a guard's constant.
fn size_pool(grid: &Grid, sample: &Program) -> Vec<i64> {
    let (width, threads, all) = (i64::from(grid.block[0]), i64::from(grid.threads()), threads_in_all(grid));
    let mut pool = vec![1, 2, 3, 5, 8, 19, 32, 45, 64, width, threads, all, all - 13, 2 * all + 7, threads / 2 + 5];
    pool.extend(sample.thresholds.iter().filter(|mark| (2..4096).contains(*mark)).map(|mark| mark + 1).take(6));
    pool.retain(|size| *size > 0);
    pool
}

/// The nearest value that has the factors which the launch proves.
fn fitted(wanted: i64, launch: Option<&Launch>, position: usize, block: [u32; 3]) -> i64 {
    let Some(factors) = launch.and_then(|launch| launch.factors.get(position)) else { return wanted };
    let step = i64::from(factors.constant.max(1)) * factors.axis.map_or(1, |axis| i64::from(block[axis]));
    if !factors.has_others {
        return step;
    }
    let step =
        (1..).map(|times| step * times).find(|step| step % i64::from(factors.checked.max(1)) == 0).unwrap_or(step);
    let step = if factors.sizes_block { step.max(block.iter().product::<u32>().into()) } else { step };
    (wanted + step - 1) / step * step
}

/// `marks` are numbers that the code may compare data with.
fn data(round: usize, marks: &[i64], dice: &mut Dice) -> Vec<Data> {
    // While some edited statement has not run, each constant that the code tests for gets its turn.
    if round >= USUAL_INPUTS && round.is_multiple_of(2) && !marks.is_empty() {
        return vec![Data::Beside(marks[marks.len() - 1 - (round - USUAL_INPUTS) / 2 % marks.len()])];
    }
    let mut marks = Vec::from_iter(
        marks.iter().filter_map(|mark| u32::try_from(*mark).ok()).filter(|mark| (2..1 << 24).contains(mark)),
    );
    marks.push(100);
    let beside_mark = Data::UpTo(dice.pick(&marks) * dice.pick(&[2, 2, 3]) / dice.pick(&[1, 2]));
    let indices = [Data::Below(WARP), Data::Permuted, Data::Below(4), Data::Ascending(3), Data::Ascending(37)];
    match round {
        0 => vec![Data::UpTo(100)],
        1 => vec![Data::Permuted],
        2 => vec![Data::Below(WARP)],
        3 => vec![beside_mark],
        4 => vec![Data::Below(4)],
        5 => vec![Data::Around(1000)],
        6 => vec![Data::Ascending(37), Data::Ascending(3)],
        7 => vec![Data::Wide],
        8 => vec![Data::UpTo(9)],
        9 => vec![Data::Sparse],
        _ => vec![
            dice.pick(&indices),
            dice.pick(&indices),
            dice.pick(&[beside_mark, Data::Wide, Data::Zeros, Data::Around(9)]),
        ],
    }
}

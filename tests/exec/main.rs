//! The executor leaves in memory what g++ does, launch by launch, on each correct program of `testdata/cases`.
//!
//! One frontend feeds both sides of a validation, so only another compiler can show a fault that they share.

#[path = "../common/mod.rs"]
mod common;
mod recording;

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use common::{in_parallel, repository};
use recording::Launch;
use walkdir::WalkDir;
use warpmend::exec::{self, Choices, Data, FaultKind, Grid, Program, Recipe, Run, Scalar, Schedule, Settings, World};
use warpmend::frontend::parse_text;
use warpmend::ir::{FunctionId, Space, Templating, Unit};

enum Failure {
    NotRun(String),
    Differs(String),
}

/// What the launches so far have left in `__device__` variables, by name.
type Variables = BTreeMap<String, Vec<u8>>;

/// Those that a launch may be of. The IR does not name a type argument, so several may be left.
fn instances(unit: &Unit, launch: &Launch) -> Vec<FunctionId> {
    let spelled = launch.instance.replace("= true", "= 1").replace("= false", "= 0").replace(']', ";");
    let mut all = Vec::new();
    for (function, id) in unit.functions.iter().zip((0..).map(FunctionId)) {
        let has_values =
            function.template_values.iter().all(|(name, value)| spelled.contains(&format!("{name} = {value};")));
        let is_kernel = function.space == Space::Kernel && function.templating != Templating::Pattern;
        all.extend((is_kernel && has_values && function.body.loc.span.start == launch.body).then_some(id));
    }
    all
}

/// The same bytes, with the pointers into the host's arrays moved to the executor's.
fn translated(bytes: &[u8], launch: &Launch, addresses: &BTreeMap<u64, u64>) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for word in bytes.as_chunks_mut().0 {
        let value = u64::from_le_bytes(*word);
        if let Some((start, moved)) = addresses.range(..=value).next_back()
            && value - start <= launch.before[start].len() as u64
        {
            *word = (moved + (value - start)).to_le_bytes();
        }
    }
    bytes
}

fn read(run: &Run, world: &mut World, start: u64, length: usize) -> Vec<u8> {
    (0..length as u64).map(|at| run.read(world, start + at, Scalar::U8) as u8).collect()
}

fn replay(program: &Program, launch: &Launch, variables: &mut Variables) -> Result<(), Failure> {
    let mut world = World::new(Recipe { data: vec![Data::Zeros], sizes: vec![0], ..Recipe::default() });
    world.declare(program);
    let mut addresses = BTreeMap::new();
    for (start, bytes) in &launch.before {
        addresses.insert(*start, world.allocate(program, bytes.len() as u64));
    }
    for (start, bytes) in &launch.before {
        world.set(addresses[start], &translated(bytes, launch, &addresses));
    }
    for (parameter, bytes) in program.parameters.iter().zip(&launch.arguments) {
        world.set(parameter.address(), &translated(bytes, launch, &addresses));
    }
    for global in &program.globals {
        world
            .set(global.address(), variables.get(&*global.name).or(global.initial.as_ref()).map_or(&[], Vec::as_slice));
    }
    let [x, y, z] = launch.grid;
    let blocks = (0..x * y * z).map(|rank| [rank % x, rank / x % y, rank / x / y]).collect();
    let grid = Grid { block: launch.block, size: launch.grid, blocks, most_warps: None };
    let run = exec::run(program, &mut world, &grid, Settings::new(Schedule::Independent, 0x7b, 50_000_000));
    match run.stop.as_ref().map(|stop| &stop.kind) {
        Some(FaultKind::Unknown(reason)) => return Err(Failure::NotRun(reason.to_string())),
        Some(fault) => return Err(Failure::Differs(format!("{fault:?}"))),
        None => {}
    }
    for (number, (start, wanted)) in launch.after.iter().enumerate() {
        let (mut wanted, mut got) =
            (translated(wanted, launch, &addresses), read(&run, &mut world, addresses[start], wanted.len()));
        // Atomics hand out places in any order.
        if run.used_atomics {
            [&mut wanted, &mut got].into_iter().for_each(|bytes| bytes.as_chunks_mut::<4>().0.sort_unstable());
        }
        if let Some(at) = wanted.iter().zip(&got).position(|(wanted, got)| wanted != got) {
            return Err(Failure::Differs(format!("byte {at} of array {number} after `{}`", launch.instance)));
        }
    }
    for global in &program.globals {
        let length = program.layouts.bytes(global.ty) as usize;
        variables.insert(global.name.to_string(), read(&run, &mut world, global.address(), length));
    }
    Ok(())
}

fn judge(path: &Path) -> Result<(), Failure> {
    let text = String::from_utf8_lossy(&fs::read(path).unwrap()).replace('\u{feff}', "");
    let text =
        text.replace("#include \"harness.h\"", &include_str!("../../testdata/harness.h").replace("#pragma once", ""));
    // The host compiler defines this, and some cases test it to stand for another build.
    let text = format!("#define __SANITIZE_ADDRESS__ 1\n{text}");
    let unit = parse_text(&text).unwrap().1;
    let launches = recording::record(&text, &unit).map_err(Failure::NotRun)?;
    assert!(!launches.is_empty(), "{} launches nothing", path.display());
    let mut variables = Variables::new();
    for launch in &launches {
        let mut outcome = Err(Failure::NotRun(format!("no kernel is `{}`", launch.instance)));
        for kernel in instances(&unit, launch) {
            outcome =
                outcome.or_else(|_| replay(&exec::lower(&unit, kernel, &Choices::default()), launch, &mut variables));
        }
        outcome?;
    }
    Ok(())
}

#[test]
fn the_executor_computes_what_the_host_compiler_does() {
    let wanted = env::var("WARPMEND_CASES").unwrap_or_default();
    let mut programs = Vec::new();
    for entry in WalkDir::new(repository("testdata/cases")).max_depth(2).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        let name = path.to_string_lossy();
        let is_clean = || String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("// expect: clean");
        if name.contains(&wanted) && (name.ends_with(".fixed.cu") || name.ends_with(".cu") && is_clean()) {
            programs.push(path.clone());
        }
    }
    let (mut not_run, mut wrong) = (Vec::new(), Vec::new());
    for (path, outcome) in programs.iter().zip(in_parallel(&programs, |path| judge(path))) {
        match outcome {
            Ok(()) => {}
            Err(Failure::NotRun(reason)) => not_run.push(format!("{}: {reason}", path.display())),
            Err(Failure::Differs(how)) => wrong.push(format!("{}: {how}", path.display())),
        }
    }
    println!("{} programs, {} not run, {} wrong\n{not_run:#?}", programs.len(), not_run.len(), wrong.len());
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(20 * not_run.len() < programs.len());
}

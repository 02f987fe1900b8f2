//! Random legacy kernels, once migrated, give on the strict runtime what they gave in lock step, bit for bit.
//!
//! `WARPMEND_SEEDS=FIRST..END` chooses the kernels. `WARPMEND_KEEP=FOLDER` keeps the migrated programs, and each
//! kernel that failed or was not rewritten.

mod batch;
#[path = "../common/mod.rs"]
mod common;
mod dress;
mod generate;
mod idioms;
mod memory;
mod print;
mod reference;
mod syntax;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, fs};

use batch::{Outcome, Verdict};
use common::{Project, in_parallel};
use syntax::{Kernel, Op, Stmt, assign, binary, element, when};

const BATCH: usize = 50;
const QUICK_RUN: &str = "0..200";

fn chosen_seeds() -> Vec<u64> {
    let range = env::var("WARPMEND_SEEDS").unwrap_or(QUICK_RUN.into());
    let (first, end) = range.split_once("..").expect("WARPMEND_SEEDS is FIRST..END");
    (first.parse().unwrap()..end.parse().unwrap()).collect()
}

#[test]
fn migrated_kernels_keep_their_lock_step_results() {
    let (seeds, kept) = (chosen_seeds(), env::var_os("WARPMEND_KEEP").map(PathBuf::from));
    let judge_batch = |seeds: &&[u64]| {
        let style = if seeds[0] / BATCH as u64 % 4 == 3 { "intrinsics" } else { "groups" };
        let keep = |program: Project| {
            kept.iter().for_each(|folder| program.copy_to(&folder.join(format!("generated-{}", seeds[0]))))
        };
        batch::judge(&seeds.iter().copied().map(generate::kernel).collect::<Vec<_>>(), style, &keep)
    };
    let mut outcomes: Vec<_> =
        in_parallel(&seeds.chunks(BATCH).collect::<Vec<_>>(), judge_batch).into_iter().flatten().collect();
    // The shortest failure of the worst kind comes first.
    outcomes.sort_by_key(|outcome| (outcome.verdict, outcome.before.lines().count()));

    let mut tally = BTreeMap::<Verdict, usize>::new();
    for Outcome { seed, verdict, detail, before, after } in &outcomes {
        *tally.entry(*verdict).or_default() += 1;
        if *verdict < Verdict::Rewritten {
            println!("seed {seed}: {verdict:?}: {detail}");
            if let Some(folder) = &kept {
                fs::create_dir_all(folder).unwrap();
                fs::write(folder.join(format!("{seed}.before.cu")), before).unwrap();
                fs::write(folder.join(format!("{seed}.after.cu")), after).unwrap();
            }
        }
    }
    println!("{tally:?}");
    let Outcome { seed, verdict, detail, before, after } = &outcomes[0];
    assert!(*verdict >= Verdict::NotRewritten, "seed {seed}: {verdict:?}: {detail}\n{before}\n{after}");
    let [rewritten, left, missed] =
        [Verdict::Rewritten, Verdict::NotRewritten, Verdict::MissedByData].map(|it| *tally.get(&it).unwrap_or(&0));
    let faulty = rewritten + left + missed;
    assert!(rewritten * 100 >= faulty * 85, "only {rewritten} of {faulty} are rewritten");
}

/// The reference and the strict runtime were written apart. They must agree where lock step does not matter.
#[test]
fn correct_kernels_give_the_reference_result_unmigrated() {
    let kernels: Vec<_> = (0..).map(generate::kernel).filter(|kernel| kernel.is_correct).take(2 * BATCH).collect();
    assert_eq!(batch::faults(&Vec::from_iter(&kernels), &batch::project_of(&kernels)), BTreeMap::new());
}

#[test]
fn most_legacy_kernels_fail_unmigrated() {
    let kernels: Vec<_> = (0..).map(generate::kernel).filter(|kernel| !kernel.is_correct).take(20).collect();
    let faults = batch::faults(&Vec::from_iter(&kernels), &batch::project_of(&kernels));
    assert!(faults.len() >= 15, "{faults:?}");
}

#[test]
fn the_reference_refuses_what_lock_step_left_open() {
    let own = || element("s", "threadIdx.x");
    let output = |distance: u32| {
        assign(element("out", "threadIdx.x"), element("s", binary("threadIdx.x", Op::BitXor, distance)))
    };
    let even = || binary(binary("threadIdx.x", Op::BitAnd, 1), Op::Equal, 0);
    let run = |code: Vec<Stmt>| {
        let body = [vec![Stmt::Shared { ty: "unsigned", name: "s".into(), length: 64 }], code].concat();
        reference::run(&Kernel { blocks: 1, shape: [64, 1, 1], body, ..Kernel::default() }).map(|out| out[0])
    };
    let (fill, race) = (|| assign(own(), "threadIdx.x"), Err("a race that lock step does not settle"));

    assert_eq!(run(vec![fill(), output(5)]), Ok(5));
    assert_eq!(run(vec![fill(), output(32)]), race);
    assert_eq!(run(vec![fill(), Stmt::Barrier, output(32)]), Ok(32));
    assert_eq!(run(vec![Stmt::If(even(), vec![fill()], vec![output(1)])]), race);
    assert_eq!(run(vec![when(even(), vec![fill()]), output(1)]), Err("an undefined value is output"));
    assert_eq!(run(vec![fill(), output(64)]), Err("an access out of bounds"));
}

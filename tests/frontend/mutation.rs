//! Seeded damage to real programs. `WARPMEND_MUTANTS` sets how many, and `WARPMEND_CORPUS` another folder of them.

use std::ops::Range;

use fastrand::Rng;
use warpmend::project::scan::Scan;
use warpmend::rewrite::PANICKED;

use crate::common::{Project, entries, field, repository};

const SPLINTERS: [&[u8]; 24] = [
    b"(",
    b")",
    b"{",
    b"}",
    b"[",
    b"]",
    b"<",
    b">",
    b"<<<",
    b">>>",
    b";",
    b",",
    b"::",
    b"\"",
    b"/*",
    b"\\\n",
    b"\xff\x5c",
    b"\n#if X\n",
    b"\n#else\n",
    b"\n#define M(a) a ## ",
    b" template ",
    b" operator ",
    b" missing_t ",
    b" else ",
];

fn corpus() -> Vec<Vec<u8>> {
    let folder = std::env::var_os("WARPMEND_CORPUS").map_or_else(|| repository("testdata/cases"), Into::into);
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let sources = files.filter(|file| file.path().extension().is_some_and(|ending| ending == "cu" || ending == "cuh"));
    sources.map(|file| std::fs::read(file.path()).unwrap()).filter(|bytes| !bytes.is_empty()).collect()
}

fn mutants(times: usize) -> impl Iterator<Item = Vec<u8>> {
    let count: usize = std::env::var("WARPMEND_MUTANTS").map_or(100, |count| count.parse().unwrap());
    let (corpus, mut random) = (corpus(), Rng::with_seed(7));
    let mutant = move || {
        let mut bytes = corpus[random.usize(..corpus.len())].clone();
        for _ in 0..random.usize(1..8) {
            let start = random.usize(..=bytes.len());
            let cut = start..(start + random.usize(..12)).min(bytes.len());
            let splinter = if random.bool() { SPLINTERS[random.usize(..SPLINTERS.len())] } else { b"" };
            bytes.splice(cut, splinter.iter().copied());
        }
        bytes
    };
    std::iter::repeat_with(mutant).take(count * times)
}

#[test]
fn the_scan_stays_inside_the_file() {
    let mut random = Rng::with_seed(3);
    let soup = std::iter::repeat_with(|| {
        (0..random.usize(..24)).flat_map(|_| SPLINTERS[random.usize(..SPLINTERS.len())]).copied().collect()
    });
    for bytes in mutants(20).chain(soup.take(20_000)) {
        let scan = Scan::of(&bytes);
        let patched = scan.patches.iter().map(|patch| patch.start..patch.start + patch.bytes.len() as u32);
        let ranges = scan.items.iter().map(|item| item.at.clone()).chain(scan.sites.iter().cloned()).chain(patched);
        let is_inside = |range: Range<u32>| range.start <= range.end && range.end as usize <= bytes.len();
        assert!(!scan.failed && ranges.into_iter().all(is_inside), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn damaged_programs_pass_through_the_whole_pipeline() {
    let project = Project::empty();
    mutants(1).enumerate().for_each(|(at, bytes)| project.write(format!("{at}.cu"), bytes));
    let report = project.report(&[]);
    let crashed = entries(&report, "unanalyzed").iter().filter(|gap| matches!(field(gap, "kind"), "crash" | "timeout"));
    let crashed: std::collections::BTreeSet<_> =
        crashed.map(|gap| (field(gap, "path"), field(gap, "reason"))).collect();
    let first = crashed.first().map(|(path, _)| String::from_utf8_lossy(&project.bytes(path)).into_owned());
    assert!(crashed.is_empty(), "{crashed:?}\n{}", first.unwrap_or_default());
    let unplanned = entries(&report, "findings").iter().find(|finding| finding["manual"]["reason"] == PANICKED);
    assert!(unplanned.is_none(), "{}", project.text(field(unplanned.unwrap(), "path")));

    // The later rounds of the re-check are in no report, but each panic leaves its message.
    let diff = project.run(&["diff", "--accept-assumptions"]);
    assert!(matches!(diff.status, Some(0 | 1)) && !diff.stderr.contains("panicked at"), "{}", diff.stderr);
}

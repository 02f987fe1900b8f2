//! The "After" of each migration guide is what `apply` makes of its "Before". `WARPMEND_BLESS=1` writes it there.

use std::ops::Range;
use std::{env, fs};

use warpmend::rules::Rule;

use crate::common::{Project, repository};

/// The file that the first block of code under a heading shows, and where that block stands.
fn example(guide: &str, heading: &str) -> Option<(&'static str, Range<usize>)> {
    let section = guide.find(&format!("\n## {heading}\n"))?;
    let fence = section + guide[section..].find("```")?;
    let start = fence + guide[fence..].find('\n')? + 1;
    let name = if guide[fence..].starts_with("```make") { "Makefile" } else { "main.cu" };
    Some((name, start..start + guide[start..].find("```")?))
}

#[test]
fn each_guide_shows_the_real_output() {
    for rule in Rule::ALL.map(Rule::name) {
        let path = repository(&format!("migration-guides/{rule}.md"));
        let mut guide = fs::read_to_string(&path).unwrap();
        let (file, before) = example(&guide, "Before").unwrap();
        let project = Project::of(&[("main.cu", "__global__ void idle() {}\n"), (file, &guide[before.clone()])]);
        assert_eq!(project.rules(&["--select", rule]), Ok([rule.to_owned()].into()));
        project.output(&["apply", "--select", rule]).unwrap();

        let Some((_, after)) = example(&guide, "After") else {
            assert_eq!(project.text(file), guide[before], "{rule} has a rewrite that its guide does not show");
            continue;
        };
        assert_eq!(project.rules(&["--select", rule]), Ok([].into()), "{rule} is not fixed");
        if env::var_os("WARPMEND_BLESS").is_some() {
            guide.replace_range(after, &project.text(file));
            fs::write(path, guide).unwrap();
        } else {
            assert_eq!(project.text(file), guide[after], "{rule}");
        }
    }
}

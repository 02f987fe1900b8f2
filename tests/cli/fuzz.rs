//! Seeded random input for the parsers of nvcc's flags and of suppressions. `FUZZ_ROUNDS` makes a longer run.

use fastrand::Rng;
use warpmend::config::nvcc_flags;
use warpmend::driver::suppress;
use warpmend::source::FileId;

use crate::common::Project;

fn seeds() -> impl Iterator<Item = Rng> {
    (0..std::env::var("FUZZ_ROUNDS").map_or(3000, |rounds| rounds.parse().unwrap())).map(Rng::with_seed)
}

/// Pieces of the grammar, with a random byte here and there.
fn jumble(random: &mut Rng, pieces: &str) -> Vec<u8> {
    let pieces: Vec<_> = pieces.split('|').collect();
    let length = random.usize(..40);
    let mut piece =
        || if random.u8(..12) == 0 { vec![random.u8(..)] } else { random.choice(&pieces).unwrap().as_bytes().to_vec() };
    (0..length).flat_map(|_| piece()).collect()
}

#[test]
fn any_command_line_gives_flags_or_an_error() {
    let pieces = " | | |-I|-D|-U|-Xcompiler|-optf|@|flags|-gencode|arch=|compute_|sm_|90|99999999|-std|c++|=|,|\\|\"|'|é|-include";
    let folder = Project::of(&[("flags", "-DA -optf flags,flags")]);
    let (mut read, mut refused) = (0, 0);
    for mut random in seeds() {
        let line = format!("nvcc -DFIRST_OF_ALL {}", String::from_utf8_lossy(&jumble(&mut random, pieces)));
        match nvcc_flags::split(&line)
            .and_then(|words| nvcc_flags::parse(&words, folder.path(), &|path| std::fs::read_to_string(path)))
        {
            Ok(command) => {
                assert_eq!(command.flags.defines[0], "FIRST_OF_ALL", "{line}");
                read += 1;
            }
            Err(_) => refused += 1,
        }
    }
    assert!(read > refused / 10 && refused > 0, "{read} read, {refused} refused");
}

#[test]
fn a_macro_survives_quoting_and_lists() {
    for mut random in seeds() {
        let value: String = (0..random.usize(..12))
            .map(|_| random.choice([" ", ",", "=", "'", "$", "é", "(", "a", "-"]).unwrap())
            .collect();
        let line = shlex::try_join(["nvcc", &format!("-DA={},B", value.replace(',', "\\,"))]).unwrap();
        let command =
            nvcc_flags::parse(&nvcc_flags::split(&line).unwrap(), "/".as_ref(), &|path| std::fs::read_to_string(path))
                .unwrap();
        assert_eq!(command.flags.defines, [format!("A={value}"), "B".into()], "{line}");
    }
}

#[test]
fn a_suppression_covers_only_text_that_touches_it() {
    let pieces = "// warpmend: allow(|/* warpmend: allow|thread-order|,|)|) why|*/|\n|\r\n|\\|\"|'|R\"(|#|define|(|{|}|;| if | else | do | while ";
    let mut found = 0;
    for mut random in seeds() {
        let text = jumble(&mut random, pieces);
        for suppression in suppress::find(FileId::default(), &text) {
            let (comment, covers) = (suppression.comment.range(), suppression.covers.range());
            assert!(
                text[comment.clone()].starts_with(b"/")
                    && covers.start <= comment.end
                    && comment.start <= covers.end
                    && text.get(covers).is_some()
            );
            found += 1;
        }
    }
    assert!(found > 100);
}

//! Damaged input, on seeded mutations and on what has broken a parser before.

use proptest::prelude::*;
use proptest::{collection, sample};

use crate::parsers::check;
use crate::support::seeded;

const SEEDS: [&str; 4] = [
    include_str!("../../fuzz/seeds/config.json"),
    include_str!("../../fuzz/seeds/rule.json"),
    include_str!("../../fuzz/seeds/event.jsonl"),
    include_str!("../../fuzz/seeds/size.txt"),
];

#[test]
fn the_seeds_are_valid() {
    cufaultinj_core::Config::parse(SEEDS[0], "").unwrap();
    cufaultinj_core::RuleSpec::parse(SEEDS[1]).unwrap();
    serde_json::from_str::<cufaultinj_core::Event>(SEEDS[2]).unwrap();
    SEEDS.into_iter().for_each(check);
}

/// The config is read on the program's own thread, whose stack may be small.
#[test]
fn deep_nesting_is_refused_on_a_small_stack() {
    let parse = || cufaultinj_core::Config::parse(&"[".repeat(500_000), "").is_err();
    assert!(
        std::thread::Builder::new()
            .stack_size(256 << 10)
            .spawn(parse)
            .unwrap()
            .join()
            .unwrap()
    );
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn damaged_text_is_read_or_refused(
        seed in sample::select(&SEEDS[..]),
        edits in collection::vec((any::<sample::Index>(), 0..3_usize, "[-0-9e.,:*?@\"\\[\\]{}\\\\/é\u{feff}\r]{0,3}"), 1..3),
    ) {
        let mut text: Vec<char> = seed.chars().collect();
        for (place, cut, insert) in edits {
            let at = place.index(text.len());
            text.splice(at..(at + cut).min(text.len()), insert.chars());
        }
        check(&text.into_iter().collect::<String>());
    }
}

use cufaultinj_core::memory::{Allocation, Charge};

use crate::support::engine;

const fn on(device: u32, bytes: u64) -> Charge {
    Charge { bytes, device }
}

#[test]
fn each_device_has_the_limit_to_itself() {
    let engine = engine(&[]);
    engine.set_memory_limit(Some(100)).unwrap();
    let ledger = engine.plan().ledger().unwrap().clone();
    assert!(ledger.reserve(on(0, 100)) && ledger.reserve(on(1, 60)));
    assert!(!ledger.reserve(on(0, 1)) && !ledger.reserve(on(1, u64::MAX)));
    ledger.allocated(
        0x1000,
        Allocation {
            charge: on(1, 60),
            context: 7.try_into().ok(),
        },
    );
    assert_eq!(ledger.info(1), (40, 100));
    ledger.drop_contexts(|context, _| context == 7);
    assert_eq!((ledger.info(1), ledger.usage().refused), ((100, 100), 2));
}

#[test]
fn released_memory_counts_until_it_is_unmapped() {
    let engine = engine(&[]);
    engine.set_memory_limit(Some(100)).unwrap();
    let ledger = engine.plan().ledger().unwrap().clone();
    for address in [0x1000, 0x2000] {
        // The driver hands out the same handle both times.
        assert!(ledger.reserve(on(0, 40)));
        ledger.created(5, on(0, 40));
        let physical = ledger.physical(5).unwrap();
        ledger.mapped(address, physical);
        ledger.released(physical);
    }
    assert_eq!(ledger.usage().used, 80);
    ledger.settle_mappings(ledger.take_mappings(0x1000, 0x2000), false);
    assert_eq!(ledger.usage().used, 80);
    ledger.settle_mappings(ledger.take_mappings(0x1000, 0x1000), true);
    assert_eq!(ledger.usage().used, 40);
}

use std::sync::Arc;

use cufaultinj_core::catalogue::Kind;
use cufaultinj_core::inventory::{Inventory, Object, Release};
use cufaultinj_core::memory::Ledger;

use crate::support::engine;

fn limit_of_100() -> Arc<Ledger> {
    let engine = engine(&[]);
    engine.set_memory_limit(Some(100)).unwrap();
    engine.plan().ledger().unwrap().clone()
}

fn charged(ledger: &Arc<Ledger>, device: u32, bytes: u64) -> Option<Object> {
    let mut object = Object::new(bytes, device, 7);
    object.charge(ledger).then_some(object)
}

#[test]
fn each_device_has_the_limit_to_itself() {
    let (ledger, inventory) = (limit_of_100(), Inventory::default());
    let _first = charged(&ledger, 0, 100).unwrap();
    inventory.add((Kind::Memory, 0x1000), charged(&ledger, 1, 60).unwrap());
    assert!(charged(&ledger, 0, 1).is_none() && charged(&ledger, 1, u64::MAX).is_none());
    assert_eq!(ledger.info(1), (40, 100));
    inventory.end_contexts(|context, _| context == 7, Release::Done, false);
    assert_eq!((ledger.info(1), ledger.usage().refused), ((100, 100), 2));
}

#[test]
fn released_memory_counts_until_it_is_unmapped() {
    let (ledger, inventory) = (limit_of_100(), Inventory::default());
    for address in [0x1000, 0x2000] {
        // The driver hands out the same handle both times.
        inventory.add_physical(5, charged(&ledger, 0, 40).unwrap());
        inventory.mapped(address, 5);
        inventory.settle_handle(inventory.physical(5).unwrap(), Release::Done);
    }
    assert_eq!(ledger.usage().used, 80);
    inventory.settle_mappings(inventory.take_mappings(0x1000, 0x2000), Release::Refused);
    assert_eq!(ledger.usage().used, 80);
    inventory.settle_mappings(inventory.take_mappings(0x1000, 0x1000), Release::Done);
    assert_eq!(ledger.usage().used, 40);
}

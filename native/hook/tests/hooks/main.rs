//! Hooks on the functions of `shapes.S` and `functions.c`. `$CC` builds those.
#![allow(clippy::undocumented_unsafe_blocks)]

mod calls;
mod drivers;
mod memory;
mod support;
mod threads;

macro_rules! tests {
    ($($(#[$only:meta])? $module:ident::$name:ident,)*) => {
        vec![$($(#[$only])? (stringify!($name), $module::$name as fn()),)*]
    };
}

fn main() {
    let tests = tests![
        calls::every_shape_works_on_off_and_failed,
        calls::every_shape_works_behind_a_pad,
        #[cfg(target_arch = "x86_64")]
        calls::a_function_may_begin_anywhere,
        #[cfg(target_arch = "x86_64")]
        calls::an_empty_function_is_hooked_in_its_filling,
        calls::what_cannot_be_hooked_is_refused_by_name_with_its_batch,
        calls::floating_point_and_stack_arguments_arrive,
        calls::stack_walks_and_panics_pass_through,
        #[cfg(target_arch = "x86_64")]
        calls::a_cpp_exception_passes_through,
        calls::a_library_is_hooked_as_it_is_loaded_and_again,
        calls::one_free_page_is_room_enough,
        memory::a_page_keeps_its_protection,
        memory::other_cores_are_told_with_membarrier,
        threads::busy_threads_come_to_no_harm,
        threads::sleepers_and_handlers_are_left_as_they_were,
        threads::a_thread_that_runs_in_a_signal_handler_is_moved,
        // QEMU shows its own stacks in /proc.
        #[cfg(target_arch = "x86_64")]
        threads::a_thread_that_sleeps_in_a_signal_handler_is_moved,
        threads::a_busy_thread_that_blocks_signals_is_named,
        #[cfg(target_arch = "x86_64")]
        drivers::ucx_works_before_and_after,
        #[cfg(target_arch = "x86_64")]
        drivers::every_export_of_nvidias_drivers_is_hooked_and_still_works,
    ];
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let folder = support::build();
    let mut failed = 0;
    for (name, test) in tests {
        if filter.as_ref().is_none_or(|filter| name.contains(filter)) {
            let passed = support::passes_in_child(test);
            println!("test {name} ... {}", if passed { "ok" } else { "FAILED" });
            failed += i32::from(!passed);
        }
    }
    drop(folder);
    std::process::exit(failed);
}

import json
import os
import shutil
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cuda
import pytest

import cufaultinj


def test_a_block_has_its_rule_and_the_counts_outlast_it():
    with cufaultinj.fault("@alloc", min_bytes="1MiB", times=1) as rule:
        assert cuda.can_allocate(256)
        assert not cuda.can_allocate(1 << 20)
        assert cuda.can_allocate(1 << 20)
    assert (rule.injected, rule.matched, rule.count().active) == (1, 2, False)
    assert cufaultinj.rules() == []


def test_a_rule_that_never_fired_fails_its_block():
    with pytest.raises(AssertionError, match=r"never fired \(0 matches\).*may_not_fire=True"):  # noqa: SIM117
        with cufaultinj.fault("@alloc"):
            pass
    with cufaultinj.fault("@alloc", may_not_fire=True):
        pass


@pytest.mark.parametrize("kind", [AssertionError, KeyboardInterrupt, unittest.SkipTest])
def test_a_failure_an_interruption_or_a_skip_is_not_masked(kind):
    with pytest.raises(kind, match=r"^own"), cufaultinj.fault("@alloc"):
        raise kind("own")
    assert cuda.can_allocate()


def test_another_error_does_not_pass_for_that_of_the_fault():
    with pytest.raises(AssertionError, match="never fired") as raised, cufaultinj.fault("@alloc"):
        raise cuda.Error(1)
    assert raised.value.__cause__.code == 1
    with pytest.raises(cuda.Error), cufaultinj.fault("@alloc"):
        cuda.alloc(1)


def test_a_decorated_function_has_a_new_rule_in_each_call():
    @cufaultinj.fault("@alloc", times=1)
    def twice():
        return cuda.can_allocate(), cuda.can_allocate()

    assert twice() == twice() == (False, True)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"min_bytez": 1}, 'unknown key "min_bytez"; did you mean "min_bytes"?'),
        ({"min_bytes": "x"}, '"min_bytes": "x" is not a size'),
        ({"minBytes": "x"}, '"minBytes": "x" is not a size'),
        ({"min_bytes": 9, "max_bytes": 1}, 'the rule needs 9 bytes, more than "max_bytes"'),
        ({"fault": "illegalAdress"}, '"fault": unknown'),
        ({"except_": "@aloc"}, '"except_": unknown group'),
        ({"times": object()}, "expected a number"),
        ({"call": "@copy"}, "the calls are given twice"),
    ],
)
def test_a_bad_rule_is_refused_in_the_users_spelling(keys, message):
    with pytest.raises(ValueError) as refusal:
        cufaultinj.set_rule("@alloc", **keys)
    assert str(refusal.value).startswith(message)
    assert "illegal_a" not in str(refusal.value)


def test_rules_can_be_listed_set_again_and_removed():
    cufaultinj.set_rule(["@alloc", "@copy"], name="a", except_="@copy", matches=range(2, 4))
    (listed,) = cufaultinj.rules()
    cufaultinj.clear_rules()
    with cufaultinj.set_rule(**listed):
        assert [cuda.can_allocate() for _ in range(4)] == [True, False, False, True]
    assert cufaultinj.injection_count("a") == cufaultinj.counts()["a"].injected == 2

    cufaultinj.set_rule("@alloc", name="b")
    assert not cuda.can_allocate()
    cufaultinj.remove_rule("b")
    assert cuda.can_allocate()
    assert cufaultinj.injection_count() == 3
    with pytest.raises(ValueError, match="unknown rule"):
        cufaultinj.injection_count("nobody")


def test_events_carry_the_seed_and_the_label():
    cufaultinj.set_seed(2**64 - 1)
    cufaultinj.set_label("é \udc80")
    with cufaultinj.fault("@alloc") as rule:
        cuda.can_allocate(512)
    (event,) = cufaultinj.events()
    assert (event.call, event.code, event.bytes, event.kernel) == ("cuMemAlloc_v2", 2, 512, None)
    assert (event.seed, event.label, event.rule_id) == (2**64 - 1, "é ?", rule.count().id)
    assert json.loads(event.to_json())["ruleId"] == event.rule_id


def test_memory_limits_nest():
    with cufaultinj.set_memory_limit("4MiB"):
        with cufaultinj.set_memory_limit(1 << 20):
            assert not cuda.can_allocate(2 << 20)
            assert cufaultinj.status().memory_limit["refused"] == 1
        assert cuda.can_allocate(2 << 20)
        assert not cuda.can_allocate(8 << 20)
    assert cufaultinj.status().memory_limit is None


def test_a_config_is_loaded():
    Path("faults.json").write_text('{"rules": [{"call": "@alloc", "times": 1}]}')
    cufaultinj.load_config(Path("faults.json"))
    assert not cuda.can_allocate()
    with pytest.raises(ValueError, match=r"missing\.json"):
        cufaultinj.load_config("missing.json")


def test_a_scope_labels_cleans_up_and_keeps_other_threads_tests_out():
    def another_test():
        with cufaultinj.scope("two"):
            pass

    with cufaultinj.scope("one"), ThreadPoolExecutor() as pool:
        cufaultinj.set_rule("@alloc")
        cufaultinj.set_memory_limit("1GiB")
        assert not pool.submit(cuda.can_allocate).result()
        with pytest.raises(RuntimeError, match='"one" is running'):
            pool.submit(another_test).result()
    assert cufaultinj.events()[0].label == "one"
    assert (cufaultinj.rules(), cufaultinj.status().memory_limit) == ([], None)


def test_importing_loads_nothing_and_a_rule_starts_no_cuda(script):
    script("""
        import sys
        before = set(sys.modules)
        import cufaultinj
        assert set(sys.modules) - before == {"cufaultinj"}
        assert all(getattr(cufaultinj, name) for name in dir(cufaultinj))

        import cuda
        with cufaultinj.fault("@alloc"):
            assert not cuda.is_started()
            assert not cuda.can_allocate()
    """)


@pytest.mark.parametrize("first", ["cuda.start()", "cufaultinj.status()"])
def test_an_injected_copy_shares_its_state(script, tmp_path, first):
    copy = tmp_path / "libcufaultinj.so"
    copy.write_bytes(Path(cufaultinj.__file__).with_name(copy.name).read_bytes())
    Path("faults.json").write_text('{"rules": [{"name": "file", "call": "@alloc", "times": 1}]}')
    program = f"""
        import cuda, cufaultinj
        {first}
        cufaultinj.set_rule("@alloc", name="own", times=1)
        assert [cuda.can_allocate() for _ in range(3)] == [False, False, True]
        assert [it.rule for it in cufaultinj.events()] == ["file", "own"]
    """
    script(program, CUDA_INJECTION64_PATH=str(copy), FAULT_INJECTOR_CONFIG_PATH="faults.json")


def test_a_forked_child_has_the_rules_and_does_not_answer_for_them(script):
    script("""
        import os, sys, cuda, cufaultinj
        with cufaultinj.fault("@alloc"):
            child = os.fork()
            if child:
                assert os.waitpid(child, 0)[1] == 0
                assert not cuda.can_allocate()
            else:
                assert len(cufaultinj.rules()) == 1
    """)


def test_cupti_comes_from_the_wheel_that_a_later_framework_would_load(script, tmp_path):
    wheel = tmp_path / "nvidia/cu13/lib"
    wheel.mkdir(parents=True)
    shutil.copy(os.environ["CUFAULTINJ_CUPTI_PATH"], wheel)
    program = """
        import cufaultinj
        cufaultinj.set_rule("cudaMalloc", may_not_fire=True)
        print(cufaultinj.status().cupti["path"])
    """
    assert str(wheel) in script(program, CUFAULTINJ_CUPTI_PATH="")

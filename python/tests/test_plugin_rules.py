"""Under pytest, a rule that never fired or was refused fails its test or its fixture."""

from sessions import Session, write


def test_a_rule_that_never_fired_fails_its_test_however_it_was_set():
    write("""
        import cufaultinj, pathlib, threading

        def test_set(): cufaultinj.set_rule("@alloc")

        def test_block():
            with cufaultinj.set_rule("@alloc"): pass

        def test_reset():
            cufaultinj.set_rule("@alloc")
            cufaultinj.reset()

        def test_thread():
            thread = threading.Thread(target=cufaultinj.set_rule, args=["@alloc"])
            thread.start(), thread.join()

        def test_config():
            pathlib.Path("faults.json").write_text('{"rules": [{"call": "@alloc"}]}')
            cufaultinj.load_config("faults.json")

        def test_caught():
            with pytest.raises(Exception), cufaultinj.fault("@alloc"): pass

        def test_caught_scope():
            with pytest.raises(Exception), cufaultinj.scope("own"):
                cufaultinj.set_rule("@alloc")

        class TestCase(unittest.TestCase):
            def setUp(self): cufaultinj.set_rule("@alloc")
            def test_unittest(self): pass

        def test_fires():
            cufaultinj.set_rule("@alloc")
            with pytest.raises(cuda.Error): cuda.alloc(1)

        def test_may_not_fire(): cufaultinj.set_rule("@copy", may_not_fire=True)

        def test_nothing_is_left(): assert cuda.can_allocate() and not cufaultinj.rules()

        def test_skipped():
            cufaultinj.set_rule("@alloc")
            pytest.skip()
    """)
    session = Session(status=1)
    assert session.those("PASSED") == {"test_fires", "test_may_not_fire", "test_nothing_is_left"}
    assert "8 failed, 3 passed, 1 skipped in" in session.output
    assert "never fired (0 matches)" in session.output


def test_a_refusal_fails_the_test_that_catches_it():
    write("""
        import cufaultinj

        def test_bad_rule():
            with pytest.raises(Exception), cufaultinj.fault("@aloc"): pass

        def test_cannot_work(monkeypatch):
            monkeypatch.setenv("CUFAULTINJ_CUPTI_PATH", "missing.so")
            with pytest.raises(RuntimeError): cufaultinj.set_rule("cudaMalloc")

        def test_missing_config():
            with pytest.raises(ValueError): cufaultinj.load_config("missing.json")

        def test_bad_limit():
            with pytest.raises(ValueError): cufaultinj.set_memory_limit("much")
    """)
    output = Session(status=1).output
    assert "4 failed in" in output
    assert "earlier in this test: RuntimeError: CUPTI is missing" in output


def test_a_fixture_answers_for_its_rule_when_it_ends():
    write("""
        import cufaultinj

        @pytest.fixture
        def full():
            with cufaultinj.set_rule("@alloc"): yield

        def test_idle(full): pass
        def test_fires(full): assert not cuda.can_allocate()
        def test_skipped(full): pytest.skip()

        @pytest.fixture(scope="session")
        def for_session(): cufaultinj.set_rule("@alloc", min_bytes=1000)

        @pytest.fixture(scope="class")
        def for_class(): cufaultinj.set_rule("@alloc", max_bytes=10)

        @pytest.mark.usefixtures("for_class")
        class TestShared:
            def test_first(self): pass
            def test_second(self, for_session): assert not cuda.can_allocate(1)

        def test_only_the_sessions_rule_is_left(for_session):
            assert cuda.can_allocate(1) and not cuda.can_allocate(1000)
    """)
    session = Session(status=1)
    assert session.those("ERROR") == {"test_idle"}
    assert "5 passed, 1 skipped, 1 error in" in session.output
    assert "the fixture 'full': rule" in session.output

// A rule raises each of the accelerator's four exceptions in a task, and RmmSpark counts it as its own.
import ai.rapids.cudf.{DeviceMemoryBuffer, PinnedMemoryPool}
import planted.Tasks

example {
  val once = FaultRule.on("@poolAlloc").times(1)

  def assertHit(rule: RuleHandle, call: String): Unit = {
    val event = FaultInjector.events().asScala.last
    assertEqual((rule.injected, rule.matched, event.call, event.bytes.get), (1, 2, call, Tasks.Bytes))
  }

  for ((memory, call) <- Seq("Gpu" -> "pool:rmm-spark", "Cpu" -> "pool:rmm-spark-host")) {
    val (retry, split) = (s"${memory}RetryOOM", s"${memory}SplitAndRetryOOM")

    def raises(rule: FaultRule, expected: String): Unit = {
      val oom = FaultInjector.setRule(rule)
      assertEqual(Tasks.triesTwice(onHost = memory == "Cpu"), expected)
      assertHit(oom, call)
    }

    step(s"$retry is the default")(raises(once, s"$retry allocated 1 0"))
    step(retry)(raises(once.error(retry), s"$retry allocated 1 0"))
    step(split)(raises(once.error(split), s"$split allocated 0 1"))
  }

  // The shell's own thread is in the executor's JVM, but RmmSpark does not manage it.
  step("another thread gets cuDF's error") {
    val oom = FaultInjector.setRule(once)
    val hasFailed =
      try { DeviceMemoryBuffer.allocate(Tasks.Bytes).close(); false }
      catch { case _: OutOfMemoryError => true }
    assert(hasFailed)
    DeviceMemoryBuffer.allocate(Tasks.Bytes).close()
    assertHit(oom, "pool:rmm")
  }

  step("another thread finds the pinned pool empty") {
    PinnedMemoryPool.tryAllocate(Tasks.Bytes).close()
    val oom = FaultInjector.setRule(once)
    assertEqual(PinnedMemoryPool.tryAllocate(Tasks.Bytes), null)
    PinnedMemoryPool.tryAllocate(Tasks.Bytes).close()
    assertHit(oom, "pool:rmm-pinned")
  }
}

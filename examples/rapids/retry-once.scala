// One fault at the pool reaches the operator, which runs its block again, whole or on half of the input.
example {
  val expected = query(onGpu = false)
  val once = FaultRule.on("@poolAlloc").minBytes("1MiB").times(1)

  def survives(rule: FaultRule): Unit = {
    val oom = FaultInjector.setRule(rule)
    assert(query(onGpu = true) == expected)
    assertEqual(oom.injected, 1)
  }

  step("the default fault is a plain retry") {
    survives(once)
    Heard.eventually("the accelerator's retry")(Heard.retries > 0)
    assertEqual((Heard.retries, Heard.splits), (1, 0))
  }

  step("a split") {
    survives(once.error("GpuSplitAndRetryOOM"))
    Heard.eventually("the accelerator's split")(Heard.splits > 0)
  }
}

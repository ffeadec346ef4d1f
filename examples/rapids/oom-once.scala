// One out-of-memory is absorbed: the accelerator spills what it can and allocates again.
example {
  val expected = query(onGpu = false)
  val oom = FaultInjector.setRule(FaultRule.on("@alloc").minBytes("1MiB").error("cudaErrorMemoryAllocation").times(1))
  val actual = query(onGpu = true)
  println(oom.count)
  assert(actual == expected)
  assert(oom.injected == 1)
}

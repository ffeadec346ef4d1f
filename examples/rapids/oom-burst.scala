// Several in a row on one thread get past spilling, so the operator gets GpuRetryOOM and runs again.
// That takes six: two rounds of an allocation and its spark.rapids.memory.gpu.oomMaxRetries repeats.
example {
  val expected = query(onGpu = false)
  val oom = FaultInjector.setRule(
    FaultRule.on("@alloc").minBytes("1MiB").error("cudaErrorMemoryAllocation").burst(8).times(8))
  val actual = query(onGpu = true)
  println(oom.count)
  assert(actual == expected)
  assert(oom.injected == 8)
  Heard.eventually("the accelerator's retry")(Heard.retries > 0)
  println(s"gpuRetryCount: ${Heard.retries}")
}

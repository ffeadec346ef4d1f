// A real GPU exception ends one executor, once, and the job finishes on the others.
example {
  val expected = query(onGpu = false)
  val fatal = FaultInjector.setRule(FaultRule.on("@launch").partition(0).illegalAddress())
  val actual = query(onGpu = true)
  println(fatal.count)
  assert(actual == expected)
  assert(fatal.injected == 1)
  Heard.assertOneExecutorExitedWith20()
}

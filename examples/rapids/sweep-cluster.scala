// A sweep on a cluster. No run may throw, so each burst that fails the job is a finding on the driver,
// with the executor's Scala lines and cuDF's names. The broadcast, which goes only after a garbage
// collection, is no leak.
example {
  def join() = {
    val shops = spark.range(0, 10, 1, 1).hint("broadcast")
    spark.range(0, 1000, 1, 2).join(shops, "id").collect()
  }
  val report = sweep(atTheDriver.allow())(join())
  val findings = report.findings.asScala
  assert(report.doubts.isEmpty)
  assert(findings.nonEmpty && findings.forall(_.burst > 1))
  assert(findings.exists(run => run.toJson.contains("GpuHashJoin.scala") && run.toJson.contains("cudf::")))
}

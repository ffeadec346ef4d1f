// The default sweep of a query. Its operators get over plain retries, and some of them over splits.
import io.cufaultinj.testing.Verdict.{LEAKED, RECOVERED}

example {
  val report = sweep(FaultSweep.create())(spark.range(0, 2000, 1, 1).selectExpr("sum(id % 7)").collect())
  val tried = verdicts(report.runs)
  tried.groupBy(identity).foreach { case (kind, runs) => println(s"${runs.size} x $kind") }
  assert(report.doubts.isEmpty)
  assert(report.runs.asScala.forall(_.burst == 1))
  assert(tried.count(_ == ("GpuRetryOOM" -> RECOVERED)) >= 5)
  assert(tried.contains("GpuSplitAndRetryOOM" -> RECOVERED))
  // cuDF 25.04 leaks after some failed allocations, but no result may be wrong.
  assert(report.findings.asScala.forall(_.verdict == LEAKED))
  Heard.eventually("the accelerator's retries and splits")(Heard.retries > 0 && Heard.splits > 0)
}

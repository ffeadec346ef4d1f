// Default sweeps of the tasks in planted.scala. Each place gets a plain retry, and then a split.
import io.cufaultinj.testing.SweepReport.Outcome
import io.cufaultinj.testing.Verdict.{RECOVERED, REPORTED, WRONG}
import planted.Tasks

example {
  for (memory <- Seq("Gpu", "Cpu")) {
    val (retry, split, onHost) = (s"${memory}RetryOOM", s"${memory}SplitAndRetryOOM", memory == "Cpu")

    step(s"a block that cannot be run twice is wrong after $retry") {
      val report = sweep(FaultSweep.create(), s"planted $memory")(Seq(Tasks.countsTooEarly(onHost)))
      assertEqual(verdicts(report.findings), List(retry -> WRONG))
      assert(!onHost || report.findings.get(0).toJson.contains("HostAlloc.scala"))
    }

    step(s"the mended block gets over $retry, and need not split") {
      val report = sweep(FaultSweep.create().expect(RECOVERED), s"mended $memory")(Seq(Tasks.countsAfterwards(onHost)))
      assertEqual(verdicts(report.runs), List(retry -> RECOVERED, split -> REPORTED))
      assert(report.runs.asScala.forall(_.burst == 1))
      assertEqual((report.outcome, outsideRetryBlocks(report)), (Outcome.PASSED, Nil))
    }
  }

  step("an allocation outside any retry block is listed") {
    val report = sweep(FaultSweep.create(), "outside")(Seq(Tasks.allocatesOutsideABlock()))
    val notes = outsideRetryBlocks(report)
    assertEqual((report.outcome, notes.size), (Outcome.PASSED, 1))
    assert(notes.head.matches(""".*forgetsToRetry.* \(.*planted\.scala:\d+\).*"""), notes.head)
  }

  step("expect makes that allocation a finding") {
    val report = sweep(FaultSweep.create().expect(RECOVERED), "expected")(Seq(Tasks.allocatesOutsideABlock()))
    assertEqual(verdicts(report.findings), List("GpuRetryOOM" -> REPORTED))
    assert(report.findings.get(0).toJson.contains("forgetsToRetry"))
  }
}

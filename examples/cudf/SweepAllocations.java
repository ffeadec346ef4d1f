import ai.rapids.cudf.RmmAllocationMode;
import io.cufaultinj.testing.FaultSweep;
import io.cufaultinj.testing.SweepFailed;
import io.cufaultinj.testing.SweepReport;
import io.cufaultinj.testing.Verdict;

/**
 * The default sweep fails each allocation from RMM's pool, and finds one bug in cuDF 25.04: a groupBy leaks if an
 * allocation fails as it gathers its keys.
 */
public final class SweepAllocations {
  public static void main(String[] arguments) throws Exception {
    Pipeline pipeline = new Pipeline(RmmAllocationMode.POOL, 256 << 20);
    try {
      FaultSweep.create().run(pipeline::run);
    } catch (SweepFailed failed) {
      check(failed.report());
      return;
    }
    throw new AssertionError("the leak was not found");
  }

  private static void check(SweepReport report) {
    System.out.println(report);
    assert report.doubts().isEmpty() : report.doubts();
    assert report.runs().size() > 100;
    assert !report.findings().isEmpty();
    for (SweepReport.Run finding : report.findings()) {
      assert finding.verdict() == Verdict.LEAKED : finding;
      assert finding.call().equals("pool:rmm") : finding;
      assert finding.toJson().contains("extract_populated_keys") : finding;
      assert finding.toJson().contains("Pipeline.java") : finding;
    }
  }
}

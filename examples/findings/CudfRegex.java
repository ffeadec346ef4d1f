import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.RegexProgram;
import ai.rapids.cudf.Rmm;
import ai.rapids.cudf.RmmAllocationMode;
import io.cufaultinj.FaultRule;
import io.cufaultinj.testing.FaultSweep;
import io.cufaultinj.testing.SweepFailed;

/** cuDF loses a compiled regular expression's buffer if its upload fails. */
public final class CudfRegex {
  public static void main(String[] arguments) throws Exception {
    Rmm.initialize(RmmAllocationMode.CUDA_DEFAULT, null, 0);
    ColumnVector names = ColumnVector.fromStrings("a1", "b");
    try {
      FaultSweep.of(FaultRule.on("@copy").caller("*reprog_device::create*"))
          .run(() -> names.containsRe(new RegexProgram("[0-9]")).close());
    } catch (SweepFailed failed) {
      assert failed.report().findings().stream()
          .anyMatch(it -> it.cause().get().matches("a leak from .*reprog_device.*")) : failed;
      return;
    }
    throw new AssertionError("nothing was found");
  }
}

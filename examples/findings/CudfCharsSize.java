import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.Rmm;
import ai.rapids.cudf.RmmAllocationMode;
import io.cufaultinj.FaultRule;
import io.cufaultinj.testing.FaultSweep;
import io.cufaultinj.testing.SweepFailed;

/** cuDF asks the GPU for the size of a string column in a noexcept function, so an error ends the JVM. */
public final class CudfCharsSize {
  public static void main(String[] arguments) throws Exception {
    Rmm.initialize(RmmAllocationMode.CUDA_DEFAULT, null, 0);
    ColumnVector names = ColumnVector.fromStrings("a", "b");
    try {
      FaultSweep.of(FaultRule.on("@copy").caller("*chars_size*")).isolated().run(() -> names.upper().close());
    } catch (SweepFailed failed) {
      assert failed.report().findings().stream()
          .anyMatch(it -> it.cause().get().matches("SIGABRT .*")) : failed;
      return;
    }
    throw new AssertionError("nothing was found");
  }
}

import ai.rapids.cudf.Rmm;
import ai.rapids.cudf.RmmAllocationMode;
import ai.rapids.cudf.Scalar;
import io.cufaultinj.FaultRule;
import io.cufaultinj.testing.FaultSweep;
import io.cufaultinj.testing.SweepFailed;

/** rmm::device_buffer's copying constructor allocates, and loses that memory if the copy fails. */
public final class RmmBufferCopy {
  public static void main(String[] arguments) throws Exception {
    Rmm.initialize(RmmAllocationMode.CUDA_DEFAULT, null, 0);
    try {
      FaultSweep.of(FaultRule.on("@copy").caller("rmm::device_buffer::*"))
          .run(() -> Scalar.fromString("abc").close());
    } catch (SweepFailed failed) {
      assert failed.report().findings().stream()
          .anyMatch(it -> it.cause().get().matches("a leak .*")) : failed;
      return;
    }
    throw new AssertionError("nothing was found");
  }
}

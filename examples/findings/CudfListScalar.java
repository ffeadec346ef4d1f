import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.Rmm;
import ai.rapids.cudf.RmmAllocationMode;
import ai.rapids.cudf.Scalar;
import io.cufaultinj.FaultRule;
import io.cufaultinj.testing.FaultSweep;
import io.cufaultinj.testing.SweepFailed;

/** cuDF's JNI code loses a new list scalar if the copy that marks it valid fails. */
public final class CudfListScalar {
  public static void main(String[] arguments) throws Exception {
    Rmm.initialize(RmmAllocationMode.CUDA_DEFAULT, null, 0);
    ColumnVector numbers = ColumnVector.fromInts(1, 2, 3);
    try {
      FaultSweep.of(FaultRule.on("@copy")).run(() -> Scalar.listFromColumnView(numbers).close());
    } catch (SweepFailed failed) {
      // The earlier copies are those of rmm::device_buffer, which loses only itself.
      assert failed.report().findings().stream().anyMatch(it -> it.toJson().contains("cudf::scalar::scalar")) : failed;
      return;
    }
    throw new AssertionError("nothing was found");
  }
}

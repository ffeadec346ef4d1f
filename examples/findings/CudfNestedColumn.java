import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.HostColumnVector;
import ai.rapids.cudf.Rmm;
import ai.rapids.cudf.RmmAllocationMode;
import io.cufaultinj.FaultRule;
import io.cufaultinj.testing.FaultSweep;
import io.cufaultinj.testing.SweepFailed;
import java.util.Arrays;

/** cuDF's Java API loses a nested column's buffers if a later allocation fails on the way to the GPU. */
public final class CudfNestedColumn {
  public static void main(String[] arguments) throws Exception {
    Rmm.initialize(RmmAllocationMode.CUDA_DEFAULT, null, 0);
    HostColumnVector.ListType type =
        new HostColumnVector.ListType(true, new HostColumnVector.BasicType(true, DType.STRING));
    try {
      FaultSweep.of(FaultRule.on("@alloc")).run(() -> ColumnVector.fromLists(type, Arrays.asList("a", null)).close());
    } catch (SweepFailed failed) {
      assert failed.report().findings().stream()
          .anyMatch(it -> it.cause().get().matches("a leak from .*NestedColumnVector.*")) : failed;
      return;
    }
    throw new AssertionError("nothing was found");
  }
}

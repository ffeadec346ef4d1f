import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.Rmm;
import ai.rapids.cudf.RmmAllocationMode;
import io.cufaultinj.FaultRule;
import io.cufaultinj.testing.FaultSweep;
import io.cufaultinj.testing.SweepFailed;

/** cuCollections' retrieve_all, under cuDF's groupBy and distinct, leaks if its second allocation fails. */
public final class CudfDistinct {
  public static void main(String[] arguments) throws Exception {
    Rmm.initialize(RmmAllocationMode.CUDA_DEFAULT, null, 0);
    ColumnVector lists = ColumnVector.fromStrings("a,a,b", "c").stringSplitRecord(",");
    try {
      FaultSweep.of(FaultRule.on("@alloc")).run(() -> lists.dropListDuplicates().close());
    } catch (SweepFailed failed) {
      assert failed.report().findings().stream()
          .anyMatch(it -> it.cause().get().matches("a leak from cuco::.*retrieve_all.*")) : failed;
      return;
    }
    throw new AssertionError("nothing was found");
  }
}

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.OrderByArg;
import ai.rapids.cudf.Table;
import io.cufaultinj.FaultInjector;
import io.cufaultinj.FaultRule;
import io.cufaultinj.RuleHandle;

/** cuDF does not check the launch that gathers a table's null masks, so a sort or a filter has wrong nulls. */
public final class CudfGatherMask {
  public static void main(String[] arguments) {
    Table table = new Table(ColumnVector.fromBoxedInts(3, null, 1, 2));
    assert table.orderBy(OrderByArg.asc(0)).getColumn(0).getNullCount() == 1;
    FaultRule rule = FaultRule.on("@launch").kernel("*valid_if_n_kernel*").error("cudaErrorMemoryAllocation");
    try (RuleHandle fault = FaultInjector.setRule(rule); Table sorted = table.orderBy(OrderByArg.asc(0))) {
      assert fault.injected() == 1;
      assert sorted.getColumn(0).getNullCount() != 1;
    }
  }
}

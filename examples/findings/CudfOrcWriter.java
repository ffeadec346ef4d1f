import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ORCWriterOptions;
import ai.rapids.cudf.Rmm;
import ai.rapids.cudf.RmmAllocationMode;
import ai.rapids.cudf.Table;
import ai.rapids.cudf.TableWriter;
import io.cufaultinj.FaultRule;
import io.cufaultinj.testing.FaultSweep;
import io.cufaultinj.testing.SweepFailed;

/** cuDF's ORC writer leaks if an allocation fails as it lays out the table. */
public final class CudfOrcWriter {
  public static void main(String[] arguments) throws Exception {
    Rmm.initialize(RmmAllocationMode.CUDA_DEFAULT, null, 0);
    Table table = new Table(ColumnVector.fromStrings("a", "b"));
    ORCWriterOptions options = ORCWriterOptions.builder().withNullableColumns("name").build();
    try {
      FaultSweep.of(FaultRule.on("@alloc").caller("*make_orc_table_view*")).run(() -> {
        try (TableWriter writer = Table.writeORCChunked(options, (buffer, length) -> buffer.close())) {
          writer.write(table);
        }
      });
    } catch (SweepFailed failed) {
      assert failed.report().findings().stream()
          .anyMatch(it -> it.cause().get().matches("a leak from .*make_orc_table_view.*")) : failed;
      return;
    }
    throw new AssertionError("nothing was found");
  }
}

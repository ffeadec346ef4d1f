import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.CompressionType;
import ai.rapids.cudf.ORCWriterOptions;
import ai.rapids.cudf.Table;
import ai.rapids.cudf.TableWriter;
import io.cufaultinj.FaultInjector;
import io.cufaultinj.FaultRule;
import java.io.File;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.stream.IntStream;

/** cuDF's ORC writer waits for KvikIO's writes and does not ask how they ended, so it leaves a damaged file. */
public final class CudfOrcFile {
  public static void main(String[] arguments) throws Exception {
    byte[] whole = write();
    FaultInjector.setRule(FaultRule.on("@copy").caller("kvikio::*").times(1));
    assert !Arrays.equals(write(), whole) && FaultInjector.injectionCount() == 1;
  }

  private static byte[] write() throws Exception {
    File file = File.createTempFile("table", ".orc");
    file.deleteOnExit();
    ORCWriterOptions options =
        ORCWriterOptions.builder().withNullableColumns("n").withCompressionType(CompressionType.NONE).build();
    try (ColumnVector numbers = ColumnVector.fromInts(IntStream.range(1, 2000).toArray());
        Table table = new Table(numbers); TableWriter writer = Table.writeORCChunked(options, file)) {
      writer.write(table);
    }
    return Files.readAllBytes(file.toPath());
  }
}

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.CompressionType;
import ai.rapids.cudf.ContiguousTable;
import ai.rapids.cudf.GatherMap;
import ai.rapids.cudf.GroupByAggregation;
import ai.rapids.cudf.HostColumnVector;
import ai.rapids.cudf.OrderByArg;
import ai.rapids.cudf.ParquetWriterOptions;
import ai.rapids.cudf.Rmm;
import ai.rapids.cudf.RmmAllocationMode;
import ai.rapids.cudf.Table;
import ai.rapids.cudf.TableWriter;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Reads Parquet, joins, groups, sorts and splits with cuDF, and closes all that it opens. */
public final class Pipeline {
  private static final int ORDERS = 10_000;
  private static final int SHOPS = 100;

  private final byte[] orders;
  private final byte[] shops;

  /** Starts cuDF with no pool, so that each allocation reaches CUDA. */
  Pipeline() throws IOException {
    this(RmmAllocationMode.CUDA_DEFAULT, 0);
  }

  /** Starts cuDF with this kind of pool, and makes the input. */
  Pipeline(int allocationMode, long poolBytes) throws IOException {
    Rmm.initialize(allocationMode, null, poolBytes);
    try (ColumnVector shop = ColumnVector.fromInts(IntStream.range(0, ORDERS).map(i -> i % SHOPS).toArray());
        ColumnVector amount = ColumnVector.fromLongs(LongStream.range(0, ORDERS).toArray());
        ColumnVector id = ColumnVector.fromInts(IntStream.range(0, SHOPS).toArray());
        ColumnVector city =
            ColumnVector.fromStrings(
                IntStream.range(0, SHOPS).mapToObj(i -> "city " + i % 10).toArray(String[]::new))) {
      orders = parquet(shop, amount);
      shops = parquet(id, city);
    }
  }

  /** Returns the sum of the orders in each city, the largest first. */
  List<String> run() {
    try (Table joined = join();
        Table sums = joined.groupBy(0).aggregate(GroupByAggregation.sum().onColumn(1));
        Table sorted = sums.orderBy(OrderByArg.desc(1))) {
      ContiguousTable[] halves = sorted.contiguousSplit(5);
      try (ContiguousTable first = halves[0]; ContiguousTable second = halves[1]) {
        List<String> rows = rows(first.getTable());
        rows.addAll(rows(second.getTable()));
        return rows;
      }
    }
  }

  /** Each order's city and amount. */
  private Table join() {
    try (Table left = Table.readParquet(orders);
        Table right = Table.readParquet(shops);
        Table leftKeys = new Table(left.getColumn(0));
        Table rightKeys = new Table(right.getColumn(0))) {
      GatherMap[] maps = leftKeys.innerJoinGatherMaps(rightKeys, true);
      try (GatherMap leftMap = maps[0]; GatherMap rightMap = maps[1];
          Table fromLeft = gather(left, leftMap);
          Table fromRight = gather(right, rightMap)) {
        return new Table(fromRight.getColumn(1), fromLeft.getColumn(1));
      }
    }
  }

  private static Table gather(Table table, GatherMap map) {
    try (ColumnView rows = map.toColumnView(0, (int) map.getRowCount())) {
      return table.gather(rows);
    }
  }

  private static List<String> rows(Table table) {
    try (HostColumnVector city = table.getColumn(0).copyToHost();
        HostColumnVector sum = table.getColumn(1).copyToHost()) {
      List<String> rows = new ArrayList<>();
      for (int row = 0; row < table.getRowCount(); row++) {
        rows.add(city.getJavaString(row) + ": " + sum.getLong(row));
      }
      return rows;
    }
  }

  private static byte[] parquet(ColumnVector key, ColumnVector value) throws IOException {
    File file = File.createTempFile("pipeline", ".parquet");
    try {
      ParquetWriterOptions options = ParquetWriterOptions.builder().withNonNullableColumns("key", "value")
          .withCompressionType(CompressionType.NONE).build();
      try (Table table = new Table(key, value); TableWriter writer = Table.writeParquetChunked(options, file)) {
        writer.write(table);
      }
      return Files.readAllBytes(file.toPath());
    } finally {
      file.delete();
    }
  }

  /** For {@code cufaultinj sweep -- java Pipeline}. */
  public static void main(String[] arguments) throws IOException {
    new Pipeline().run().forEach(System.out::println);
  }
}

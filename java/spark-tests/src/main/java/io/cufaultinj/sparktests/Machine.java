package io.cufaultinj.sparktests;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/** The files under test, as run.sh names them. */
final class Machine {
  static final String JAR = System.getenv("PRODUCT_JAR");
  static final String LIBRARY = System.getenv("PRODUCT_LIBRARY");
  static final String CUPTI = System.getenv("CUPTI");
  static final String FIXTURE_JAR = System.getenv("FIXTURE_JAR");
  /** The fixture's native side and, without a GPU, the stand-in driver. */
  static final String CUDA_LIBS = System.getenv("CUDA_LIBS");

  private Machine() {}

  /** A library path like that of a node that has a driver and no toolkit. */
  static String libraryPathWithoutCupti(Path scratch) throws IOException {
    Path folder = Files.createDirectory(scratch.resolve("lib"));
    try (DirectoryStream<Path> libraries = Files.newDirectoryStream(Paths.get(CUDA_LIBS))) {
      for (Path library : libraries) {
        if (!library.getFileName().toString().startsWith("libcupti")) {
          Files.createSymbolicLink(folder.resolve(library.getFileName()), library);
        }
      }
    }
    return System.getenv("LD_LIBRARY_PATH").replace(CUDA_LIBS, folder.toString());
  }

  /** Writes JSON given with single quotes, and returns the file's path. */
  static String write(Path file, String json) throws IOException {
    return Files.write(file, json.replace('\'', '"').getBytes(UTF_8)).toString();
  }

  static String read(Path file) {
    try {
      return new String(Files.readAllBytes(file), UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

package io.cufaultinj.testing;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** The private folder through which a parent and its child JVM talk. Files outlast a child that is killed. */
final class ChildFiles {
  /** The label and the body, serialised. */
  final Path body;
  /** Standard output and standard error. */
  final Path output;
  /** Each injection, which the library writes before the fault. */
  final Path events;
  /** A rule's counts on each line, from when it is set and whenever they are read. */
  final Path counts;
  /** Exists if the last of those reads was at exit. */
  final Path countsAreFinal;
  /** What the body threw, serialised. */
  final Path exception;

  ChildFiles(Path folder) {
    body = folder.resolve("body");
    output = folder.resolve("output");
    events = folder.resolve("events");
    counts = folder.resolve("counts");
    countsAreFinal = folder.resolve("final");
    exception = folder.resolve("exception");
  }

  static ChildFiles create() throws IOException {
    ChildFiles files = new ChildFiles(Files.createTempDirectory("cufaultinj-child-"));
    Files.createFile(files.events);
    Files.createFile(files.counts);
    return files;
  }

  Path folder() {
    return body.getParent();
  }

  void delete() throws IOException {
    for (Path path : new Path[] {body, output, events, counts, countsAreFinal, exception, folder()}) {
      Files.deleteIfExists(path);
    }
  }
}

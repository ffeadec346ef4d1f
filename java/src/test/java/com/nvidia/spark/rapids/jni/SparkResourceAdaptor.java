package com.nvidia.spark.rapids.jni;

import java.nio.file.Path;
import java.nio.file.Paths;

/** The stand-in for RmmSpark in tests/standin/pools/cudf.cpp. Each of its errors is an IllegalStateException. */
public final class SparkResourceAdaptor {
  /** Only the stand-in driver has this file. */
  public static final Path LIBRARY = Paths.get(System.getenv("LD_LIBRARY_PATH"), "../pools/libcudf.so");
  private static final long ADAPTOR = 1;

  private SparkResourceAdaptor() {}

  public static void load() {
    System.load(LIBRARY.toAbsolutePath().toString());
  }

  public static native void setManaged(boolean isManaged);

  public static native long allocate(long bytes);

  public static native void free(long address);

  /** Allocates as the accelerator's HostAlloc does. {@code spill} runs in the middle of the allocation. */
  public static long allocateOnHost(long bytes, Runnable spill) {
    preCpuAlloc(ADAPTOR, bytes, true);
    spill.run();
    long address = allocatePinned(bytes);
    postCpuAllocSuccess(ADAPTOR, address);
    return address;
  }

  public static void freeOnHost(long address) {
    cpuDeallocate(ADAPTOR, address);
  }

  private static native boolean preCpuAlloc(long adaptor, long bytes, boolean blocking);

  private static native long allocatePinned(long bytes);

  private static native void postCpuAllocSuccess(long adaptor, long address);

  private static native void cpuDeallocate(long adaptor, long address);
}

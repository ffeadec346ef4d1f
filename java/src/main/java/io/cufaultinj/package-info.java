/**
 * Makes CUDA calls fail on demand. Describe a fault with {@link io.cufaultinj.FaultRule} and put
 * it in force with {@link io.cufaultinj.FaultInjector}.
 */
package io.cufaultinj;

fn main() {
    fused_kernel_build::Build::new().require_cuda().compile();
}

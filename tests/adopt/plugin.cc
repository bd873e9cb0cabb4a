// Built twice on a vendored copy, unoptimised so that nothing is inlined: as a plugin, and with HOST as the program
// that loads it and exports its own instances of the same templates.
#include <dlfcn.h>

#include <pinmem/pinmem.hpp>

#include "expect.h"

static bool UsesOwnCopy() {
    const pinmem::vector<float> vector(10);
    const std::pmr::vector<float> polymorphic(10, pinmem::default_resource());
    const auto array = pinmem::make_unique<float[]>(10);
    float *plain = nullptr;
    return pinmem_owns(vector.data()) && pinmem_owns(polymorphic.data()) && pinmem_owns(array.get()) &&
           pinmem_malloc(&plain, 10) == PINMEM_OK && pinmem_free(plain) == PINMEM_OK;
}

#ifdef HOST
struct DrawsNoWarning {
    pinmem::vector<float> member;
};

int main(int, char **argv) {
    EXPECT(UsesOwnCopy());
    void *plugin = dlopen(argv[1], RTLD_NOW);
    EXPECT(plugin && reinterpret_cast<bool (*)()>(dlsym(plugin, "Run"))());
    EXPECT(dlclose(plugin) == 0 && !dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD));
    EXPECT(UsesOwnCopy());
}
#else
extern "C" bool Run() {
    return UsesOwnCopy();
}
#endif

#include "lib/elf/file.h"

#include <libelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/memory.h"
#include "lib/elf/hook_note.h"

#define TABLE_SIZE_LIMIT (32 << 20)
#define SEGMENT_LIMIT 16
#define NOTES_SIZE_LIMIT (64 << 10)
#define HIDDEN_VERSION 0x8000

struct elf_file {
    int fd;
    Elf *elf;
    int machine;
    Elf64_Phdr code[SEGMENT_LIMIT];
    size_t code_count;
    bool functions_loaded;
    ARRAY(struct elf_function) functions;
};

/* Many thousands of sections would cost libelf that many descriptors; no linker's output has them. */
static bool has_plain_header(int fd, Elf64_Ehdr *header)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           pread(fd, header, sizeof(*header), 0) == sizeof(*header) &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 && header->e_ident[EI_CLASS] == ELFCLASS64 &&
           header->e_ident[EI_DATA] == ELFDATA2LSB && header->e_phnum < 256 && header->e_shnum < 4096 &&
           (header->e_shnum > 0 || header->e_shoff == 0);
}

struct elf_file *elf_file_open(int fd)
{
    Elf64_Ehdr header;

    elf_version(EV_CURRENT);
    Elf *elf = has_plain_header(fd, &header) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
    if (!elf)
        return NULL;

    struct elf_file *file = allocate(sizeof(*file));
    const Elf64_Phdr *segments = elf64_getphdr(elf);
    *file = (struct elf_file){.fd = fd, .elf = elf, .machine = header.e_machine};
    for (size_t i = 0; segments && i < header.e_phnum && file->code_count < SEGMENT_LIMIT; i++) {
        if (segments[i].p_type == PT_LOAD && (segments[i].p_flags & PF_X))
            file->code[file->code_count++] = segments[i];
    }
    return file;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    free(file->functions.items);
    free(file);
}

int elf_file_machine(const struct elf_file *file)
{
    return file->machine;
}

struct section {
    Elf_Scn *handle;
    const Elf64_Shdr *header;
    const void *bytes;
    size_t size;
};

static struct section load(Elf_Scn *handle)
{
    const Elf64_Shdr *header = handle ? elf64_getshdr(handle) : NULL;
    bool readable = header && header->sh_size <= TABLE_SIZE_LIMIT && !(header->sh_flags & SHF_COMPRESSED);
    const Elf_Data *data = readable ? elf_getdata(handle, NULL) : NULL;

    if (!data || !data->d_buf)
        return (struct section){0};
    return (struct section){handle, header, data->d_buf, data->d_size};
}

static struct section load_type(struct elf_file *file, uint32_t type, Elf_Scn *after)
{
    for (Elf_Scn *handle = after; (handle = elf_nextscn(file->elf, handle));) {
        const Elf64_Shdr *header = elf64_getshdr(handle);

        if (header && header->sh_type == type)
            return load(handle);
    }
    return (struct section){0};
}

static struct section load_strings(struct elf_file *file, size_t index)
{
    struct section strings = load(elf_getscn(file->elf, index));
    bool terminated = strings.size > 0 && ((const char *)strings.bytes)[strings.size - 1] == '\0';

    return terminated ? strings : (struct section){0};
}

static struct section strings_of(struct elf_file *file, struct section section)
{
    return section.header ? load_strings(file, section.header->sh_link) : section;
}

static const char *string_at(struct section strings, size_t offset)
{
    return offset < strings.size ? (const char *)strings.bytes + offset : NULL;
}

static void add_functions(struct elf_file *file, uint32_t type, bool old_versions)
{
    struct section table = load_type(file, type, NULL), strings = strings_of(file, table);
    struct section versions =
        type == SHT_DYNSYM ? load_type(file, SHT_GNU_versym, NULL) : (struct section){0};
    const Elf64_Sym *symbols = table.bytes;
    const Elf64_Versym *version = versions.bytes;

    for (size_t i = 0; i < table.size / sizeof(*symbols); i++) {
        const char *name = string_at(strings, symbols[i].st_name);
        bool old = i < versions.size / sizeof(*version) && (version[i] & HIDDEN_VERSION);

        if (name && old == old_versions && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
            symbols[i].st_shndx != SHN_UNDEF)
            *array_append(&file->functions) = (struct elf_function){
                name, symbols[i].st_value, symbols[i].st_size, type == SHT_DYNSYM,
                elf_file_machine(file) == EM_AARCH64 && (symbols[i].st_other & STO_AARCH64_VARIANT_PCS)};
    }
}

/* By the segments, since a file need have no sections. */
static void add_noted_functions(struct elf_file *file)
{
    const Elf64_Phdr *segments = elf64_getphdr(file->elf);
    size_t count, room = NOTES_SIZE_LIMIT;

    /* The header's own count may say that the real one is elsewhere, and that may be smaller. */
    if (!segments || elf_getphdrnum(file->elf, &count) != 0)
        return;
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_NOTE || segment->p_filesz > room || segment->p_offset % 4)
            continue;

        const Elf_Data *data =
            elf_getdata_rawchunk(file->elf, segment->p_offset, segment->p_filesz, ELF_T_BYTE);
        struct note_cursor cursor = {data ? data->d_buf : NULL, data ? data->d_size : 0, segment->p_vaddr, 0};
        room -= segment->p_filesz;
        for (struct noted_function noted; hook_note_next(&cursor, &noted);)
            *array_append(&file->functions) =
                (struct elf_function){noted.name, noted.address, .size = noted.size};
    }
}

bool elf_file_has_noted_functions(struct elf_file *file)
{
    size_t count = file->functions.count;

    add_noted_functions(file);

    bool has = file->functions.count > count;
    file->functions.count = count;
    return has;
}

const struct elf_function *elf_file_functions(struct elf_file *file, size_t *count)
{
    if (!file->functions_loaded) {
        add_functions(file, SHT_DYNSYM, false);
        add_functions(file, SHT_DYNSYM, true);
        add_functions(file, SHT_SYMTAB, false);
        add_noted_functions(file);
        file->functions_loaded = true;
    }
    *count = file->functions.count;
    return file->functions.items;
}

const struct elf_function *elf_file_find(struct elf_file *file, const char *name)
{
    size_t count;
    const struct elf_function *functions = elf_file_functions(file, &count);

    for (size_t i = 0; i < count; i++) {
        if (strcmp(functions[i].name, name) == 0)
            return &functions[i];
    }
    return NULL;
}

bool elf_file_variable(struct elf_file *file, const char *name, uint64_t *address)
{
    struct section table = load_type(file, SHT_DYNSYM, NULL), strings = strings_of(file, table);
    const Elf64_Sym *symbols = table.bytes;

    for (size_t i = 0; i < table.size / sizeof(*symbols); i++) {
        const char *found = string_at(strings, symbols[i].st_name);

        if (ELF64_ST_TYPE(symbols[i].st_info) == STT_OBJECT && symbols[i].st_shndx != SHN_UNDEF && found &&
            strcmp(found, name) == 0) {
            *address = symbols[i].st_value;
            return true;
        }
    }
    return false;
}

static Elf_Scn *find_section(struct elf_file *file, const char *name)
{
    size_t index;
    struct section names =
        elf_getshdrstrndx(file->elf, &index) == 0 ? load_strings(file, index) : (struct section){0};

    for (Elf_Scn *handle = NULL; (handle = elf_nextscn(file->elf, handle));) {
        const Elf64_Shdr *header = elf64_getshdr(handle);
        const char *found = header ? string_at(names, header->sh_name) : NULL;

        if (found && strcmp(found, name) == 0)
            return handle;
    }
    return NULL;
}

bool elf_file_section(struct elf_file *file, const char *name, uint64_t *address, uint64_t *size)
{
    Elf_Scn *handle = find_section(file, name);

    if (handle) {
        *address = elf64_getshdr(handle)->sh_addr;
        *size = elf64_getshdr(handle)->sh_size;
    }
    return handle;
}

/* The unwinder's sorted table names the start of every function, stripped or not. */
static bool unwind_entry_at(struct elf_file *file, uint64_t address, struct elf_function *function)
{
    static const uint8_t usual_encodings[] = {1, 0x1b, 0x03, 0x3b};
    const size_t header_size = 12, entry_size = 8, range_offset = 12;
    struct section table = load(find_section(file, ".eh_frame_hdr")),
                   frames = load(find_section(file, ".eh_frame"));
    int32_t found[2] = {0}, entry[2];
    uint32_t size;

    if (table.size < header_size || !frames.size ||
        memcmp(table.bytes, usual_encodings, sizeof(usual_encodings)) != 0)
        return false;
    for (size_t low = 0, high = (table.size - header_size) / entry_size; low < high;) {
        size_t middle = (low + high) / 2;

        memcpy(entry, (const char *)table.bytes + header_size + middle * entry_size, entry_size);
        if (table.header->sh_addr + entry[0] <= address) {
            memcpy(found, entry, entry_size);
            low = middle + 1;
        } else {
            high = middle;
        }
    }

    uint64_t offset = table.header->sh_addr + found[1] - frames.header->sh_addr;
    if (!found[1] || offset > frames.size || frames.size - offset < range_offset + sizeof(size))
        return false;
    memcpy(&size, (const char *)frames.bytes + offset + range_offset, sizeof(size));
    *function = (struct elf_function){.address = table.header->sh_addr + found[0], .size = size};
    return address - function->address < function->size;
}

bool elf_file_function_at(struct elf_file *file, uint64_t address, struct elf_function *function)
{
    size_t count;
    const struct elf_function *functions = elf_file_functions(file, &count);

    for (size_t i = 0; i < count; i++) {
        if (address >= functions[i].address && address - functions[i].address < functions[i].size) {
            *function = functions[i];
            return true;
        }
    }
    return unwind_entry_at(file, address, function);
}

const char *elf_file_slot_symbol(struct elf_file *file, uint64_t address)
{
    struct section table = load_type(file, SHT_DYNSYM, NULL), section = {0};
    const Elf64_Sym *symbols = table.bytes;

    /* A linker writes two such sections. */
    for (int i = 0; i < 4 && (section = load_type(file, SHT_RELA, section.handle)).handle; i++) {
        const Elf64_Rela *relocations = section.bytes;

        for (size_t j = 0; j < section.size / sizeof(*relocations); j++) {
            size_t index = ELF64_R_SYM(relocations[j].r_info);

            if (relocations[j].r_offset == address && index > 0 && index < table.size / sizeof(*symbols))
                return string_at(strings_of(file, table), symbols[index].st_name);
        }
    }
    return NULL;
}

static size_t find_import(struct elf_file *file, const char *name)
{
    struct section table = load_type(file, SHT_DYNSYM, NULL), strings = strings_of(file, table);
    const Elf64_Sym *symbols = table.bytes;

    for (size_t i = 1; i < table.size / sizeof(*symbols); i++) {
        if (symbols[i].st_shndx == SHN_UNDEF &&
            strcmp(string_at(strings, symbols[i].st_name) ?: "", name) == 0)
            return i;
    }
    return 0;
}

uint64_t elf_file_import_slot(struct elf_file *file, const char *name)
{
    size_t index = find_import(file, name);
    struct section section = {0};
    uint64_t slot = 0;

    /* The PLT's relocations come last, and its slot is the one that calls use. */
    for (int i = 0; index && i < 4 && (section = load_type(file, SHT_RELA, section.handle)).handle; i++) {
        const Elf64_Rela *relocations = section.bytes;

        for (size_t j = 0; j < section.size / sizeof(*relocations); j++)
            slot = ELF64_R_SYM(relocations[j].r_info) == index ? relocations[j].r_offset : slot;
    }
    return slot;
}

const char *elf_file_search_path(struct elf_file *file)
{
    struct section section = load_type(file, SHT_DYNAMIC, NULL);
    const Elf64_Dyn *entries = section.bytes;

    for (size_t i = 0; i < section.size / sizeof(*entries); i++) {
        if (entries[i].d_tag == DT_RUNPATH || entries[i].d_tag == DT_RPATH)
            return string_at(strings_of(file, section), entries[i].d_un.d_val);
    }
    return NULL;
}

static const Elf64_Phdr *code_segment(const struct elf_file *file, uint64_t address)
{
    for (const Elf64_Phdr *segment = file->code; segment < file->code + file->code_count; segment++) {
        if (address >= segment->p_vaddr && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

size_t elf_file_read_code(const struct elf_file *file, uint64_t address, void *bytes, size_t size)
{
    const Elf64_Phdr *segment = code_segment(file, address);

    if (!segment)
        return 0;
    uint64_t skip = address - segment->p_vaddr;
    ssize_t got = pread(file->fd, bytes, MIN(size, segment->p_filesz - skip), segment->p_offset + skip);
    return MAX(got, 0);
}

bool elf_file_code_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
    const Elf64_Phdr *segment = code_segment(file, address);

    if (segment)
        *offset = address - segment->p_vaddr + segment->p_offset;
    return segment;
}

bool elf_file_code_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    for (const Elf64_Phdr *segment = file->code; segment < file->code + file->code_count; segment++) {
        if (offset >= segment->p_offset && offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}
